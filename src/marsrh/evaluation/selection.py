"""What several models under evaluation share: their target, and the feature selection."""

from collections.abc import Mapping

from ..data.cleaning import CleanTable
from ..exceptions import InputError
from ..features.selection import FeatureSelection
from ..models.base import Model
from ..models.regression import RegressionModel


def get_common_target(models: Mapping[str, Model], model_class: type = Model) -> str:
    """Return the target of `models`, or raise InputError unless they are named models of one target."""
    if not isinstance(models, Mapping) or not models:
        raise InputError(
            f"models must map names to models, such as {{'vsn': KrigingModel()}}, got {models!r:.200}."
        )
    for name, model in models.items():
        if not isinstance(model, model_class):
            raise InputError(f"models[{name!r}] must be a model such as KrigingModel(), got {model!r:.200}.")
    targets = sorted({model.target for model in models.values()})
    if len(targets) > 1:
        raise InputError(f"models must have one target, got {targets}.")
    return targets[0]


def select_shared_features(
    models: Mapping[str, Model], train: CleanTable, validation: CleanTable
) -> dict[str, FeatureSelection]:
    """Select the features of each model that has any, once for all models with equal selection settings."""
    selection_by_settings: dict[tuple, FeatureSelection] = {}
    selections = {}
    for name, model in models.items():
        if isinstance(model, RegressionModel):
            model.validate_parameters()
            named_features = None if model.features is None else tuple(model.features)
            settings = (named_features, model.get_threshold(), model.prunes_features)
            if settings not in selection_by_settings:
                selection_by_settings[settings] = model.select_features(train, validation)
            selections[name] = selection_by_settings[settings]
    return selections
