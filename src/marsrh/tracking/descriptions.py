"""The text of model versions and of their runs: the result first, with units."""

from collections.abc import Mapping

import pandas as pd

from ..data.variables import get_label
from ..models.regression import RegressionModel
from ..plotting.text import format_percent, format_quantity
from .datasets import DatasetInfo
from .logged_model import list_input_columns
from .markdown import Markdown, escape_markdown, format_list, join_paragraphs, join_sentences
from .runs import SIMULATED_NOTICE

PART_LABELS = {"test": "Test", "trained": "On rows seen in training:", "val": "Validation"}
REFIT_NOTICE = "Fitted again on all rows. These are the scores of the fit before, without the test rows."
MAX_LISTED_COLUMNS_LENGTH = 1_200
MAX_CARD_LENGTH = 4_000  # leaves room for the verdict and the loading code in MLflow's 5,000


def format_scores(metrics: Mapping[str, float], target: str, part: str) -> str:
    """Format the main scores of one part of the rows, or return "" if it has none."""
    if f"{part}_mse" not in metrics:
        return ""
    mse = format_quantity(metrics[f"{part}_mse"], target, squared=True)
    mae = format_quantity(metrics[f"{part}_mae"], target)
    coverage = format_percent(metrics[f"{part}_coverage_80"])
    return f"{PART_LABELS[part]} MSE {mse}, MAE {mae}, {coverage} of rows within P10 to P90."


def format_loss_scale(model: RegressionModel) -> str:
    return (
        f"The curves train_loss and val_loss are the regressor's {model.loss.upper()} on {model.loss_scale}. "
        "They are not comparable with val_mse, which is in the target's squared unit."
    )


def build_range_table(model: RegressionModel) -> pd.DataFrame:
    """Return the range of each feature in the training rows."""
    preprocessor = model.preprocessor_
    return pd.DataFrame({"feature": model.features_, "low": preprocessor.low, "high": preprocessor.high})


def format_model_card(
    model: RegressionModel, dataset: DatasetInfo, metrics: Mapping[str, float], verdict: str, is_refit: bool
) -> Markdown:
    """Describe a model's scores, its `verdict` against the baseline, its training data and its inputs."""
    result = join_sentences(
        SIMULATED_NOTICE if dataset.is_simulated else "",
        format_scores(metrics, model.target, "test"),
        verdict,
        REFIT_NOTICE if is_refit else "",
    )
    training = (
        f"The {model.regressor} of recipe {model.recipe} predicts {_format_column(model.target)}. It was "
        f"trained on sols {model.training_sols_[0]} to {model.training_sols_[-1]} of {dataset.name} "
        f"({dataset.row_count:,} rows, digest {dataset.digest[:12]})."
    )
    columns = ", ".join(list_input_columns(model))[:MAX_LISTED_COLUMNS_LENGTH]
    time_note = "A column utc can replace the time." if model.is_hourly_ else "Each row is a whole sol."
    card = join_paragraphs(
        result,
        join_sentences(training, format_scores(metrics, model.target, "val")),
        f"It needs the columns {columns}. {time_note}",
        "Valid range (rows outside it get out_of_range; ranges.csv in the run lists all):",
    )
    ranges = []
    length = len(card)
    for feature, low, high in build_range_table(model).itertuples(index=False):
        line = escape_markdown(f"{_format_column(feature)}: {low:.5g} to {high:.5g}")
        length += len(line) + 3
        if length <= MAX_CARD_LENGTH:
            ranges.append(line)
    return join_paragraphs(card, format_list(ranges))


def _format_column(name: str) -> str:
    label = get_label(name)
    return name if label == name else f"{name} = {label}"
