"""Fitting and averaging of one or more regressors of the same type."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..exceptions import ConvergenceError
from ..parallel import map_parallel, map_row_blocks
from .balancing import sample_balanced_indices
from .base import Dataset, FitResult, FitTask, History, Parameters, Regressor, RegressorOutput
from .boosting import XGBoostRegressor
from .config import RegressorConfig
from .linear import LinearRegressor
from .networks import MLPNetwork, VSNNetwork
from .scaling import Scaler

REGRESSOR_CLASSES: dict[str, type[Regressor]] = {
    "vsn": VSNNetwork,
    "linear": LinearRegressor,
    "mlp": MLPNetwork,
    "xgboost": XGBoostRegressor,
}
# With `limit_epoch_rows`, so that a small table gets enough steps per epoch and a large one stays fast.
MIN_EPOCH_ROWS = 8_000
MAX_EPOCH_ROWS = 16_000
MAX_VALIDATION_ROWS = 4_000


@dataclass(frozen=True)
class Member:
    """A scaler and one or more fits of the regressor `name`, whose outputs are concatenated."""

    name: str
    scaler: Scaler
    parameters: list[Parameters]

    @cached_property
    def _regressors(self) -> list[Regressor]:
        return [REGRESSOR_CLASSES[self.name](parameters) for parameters in self.parameters]

    def predict(self, x: np.ndarray) -> RegressorOutput:
        """Return the outputs of all fits, and the selection weights of the first."""
        scaled = self.scaler.transform_features(x)
        outputs = [regressor.predict(scaled) for regressor in self._regressors]
        values = self.scaler.inverse_transform_target(np.hstack([output.values for output in outputs]))
        return RegressorOutput(values, outputs[0].selection_weights)

    def predict_point(self, x: np.ndarray) -> np.ndarray:
        """Return the first output of the first fit."""
        output = self._regressors[0].predict(self.scaler.transform_features(x))
        return self.scaler.inverse_transform_target(output.values[:, 0])


@dataclass(frozen=True)
class Ensemble:
    """The mean of `members`. `history` has the first one's loss curves, such as "val_loss"."""

    name: str
    members: list[Member]
    history: History

    def predict(self, x: np.ndarray) -> RegressorOutput:
        """Return all outputs and the selection weights for `x` of shape (row_count, feature_count)."""

        def predict_block(rows: slice) -> list[np.ndarray]:
            block = np.asfortranarray(x[rows], float)  # NumPy is slow along short rows
            outputs = [member.predict(block) for member in self.members]
            return [np.mean(arrays, axis=0) for arrays in zip(*outputs, strict=True)]

        return RegressorOutput(*map_row_blocks(predict_block, len(x)))

    def predict_point(self, x: np.ndarray) -> np.ndarray:
        """Return the first output, of shape (row_count,), without computing the other fits."""

        def predict_block(rows: slice) -> list[np.ndarray]:
            block = np.asfortranarray(x[rows], float)
            return [np.mean([member.predict_point(block) for member in self.members], axis=0)]

        return map_row_blocks(predict_block, len(x))[0]

    def split_members(self) -> list[Ensemble]:
        """Return one ensemble for each member."""
        return [replace(self, members=[member]) for member in self.members]


def derive_seed(seed: int, index: int) -> int:
    """Return an independent seed for the member or fold `index`."""
    return int(np.random.SeedSequence([seed, int(index)]).generate_state(1)[0])


def fit_ensemble(
    config: RegressorConfig,
    x: np.ndarray,
    y: np.ndarray,
    *,
    losses: Sequence[tuple[str, ...]] = (("mse",),),
    validation_set: tuple[np.ndarray, np.ndarray] | None = None,
    iteration_counts: Sequence[int | None] | None = None,
) -> Ensemble:
    """Fit as many regressors as the hyperparameter `members` says, or else one.

    Parameters
    ----------
    config : RegressorConfig
    x : ndarray of shape (row_count, feature_count)
        Without NaN.
    y : ndarray of shape (row_count,)
    losses : sequence of tuples of str
        One tuple for each fit of a member, with the loss of each output: "mse", "mae", "p10" or "p90".
        Only a network can have several outputs in one fit.
    validation_set : tuple of x and y, optional
        Rows for early stopping.
    iteration_counts : sequence of int, optional
        The epochs or boosting rounds of each fit, in place of the maximum.

    Returns
    -------
    Ensemble
        Its history has "train_loss" and "val_loss" for the first fit, and names such as "val_loss_p10" for
        the others, all for the standardised target.
    """
    scaler = Scaler.fit(Dataset(x, y), config.clip_inputs)
    train = scaler.transform_dataset(Dataset(x, y))
    if config.balance_bin_edges is not None:
        rows = np.concatenate(sample_balanced_indices(y, config.balance_bin_edges, config.random_state))
        train = Dataset(train.x[rows], train.y[rows])
    validation = None if validation_set is None else scaler.transform_dataset(Dataset(*validation_set))
    epoch_row_count = None
    if config.limit_epoch_rows and validation is not None:
        rows = np.random.default_rng(0).permutation(len(validation.y))[:MAX_VALIDATION_ROWS]
        validation = Dataset(validation.x[rows], validation.y[rows])
        epoch_row_count = int(np.clip(len(train.y), MIN_EPOCH_ROWS, MAX_EPOCH_ROWS))

    def fit_member(index: int) -> list[FitResult]:
        member_config = replace(config, random_state=derive_seed(config.random_state, index))
        tasks = [
            FitTask(member_config, output_losses, train, validation, iteration_count, epoch_row_count)
            for output_losses, iteration_count in zip(
                losses, iteration_counts or [None] * len(losses), strict=True
            )
        ]
        # One thread for each fit, so that three fits on two cores finish together.
        return map_parallel(REGRESSOR_CLASSES[config.name].fit, tasks, len(tasks))

    results = map_parallel(fit_member, range(int(config.hyperparameters.get("members", 1))))
    members = [Member(config.name, scaler, [fit.parameters for fit in fits]) for fits in results]
    arrays = (array for fits in results for fit in fits for array in fit.parameters.values())
    if not all(np.isfinite(array).all() for array in arrays):
        raise ConvergenceError(f"Training of {config.name} diverged: its parameters are not finite.")
    suffixes = ["", *(f"_{output_losses[0]}" for output_losses in losses[1:])]
    history = {
        f"{dataset}_loss{suffix}": curve
        for suffix, fit in zip(suffixes, results[0], strict=True)
        for dataset, curve in fit.history.items()
    }
    return Ensemble(config.name, members, history)
