"""The VSN and the MLP as regressors. They predict with NumPy; only fitting imports TensorFlow."""

import numpy as np

from .architectures import (
    MLP,
    NUMPY_BACKEND,
    VSN,
    combine_feature_responses,
    compute_feature_responses,
    compute_outputs,
    map_batches,
)
from .base import FitResult, FitTask, Parameters, RegressorOutput
from .training import train_network

ROWS_PER_BATCH = 2_048  # a layer's activations stay in the processor's cache
# The VSN's lookup tables span this many standard deviations on either side of a feature's mean.
TABLE_RADIUS_STD = 8
TABLE_STEPS_PER_STD = 256
MAX_TABLE_ERROR = 1e-4  # standard deviations of the target


class MLPNetwork:
    """A multilayer perceptron with three hidden layers."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters

    @staticmethod
    def fit(task: FitTask) -> FitResult:
        return train_network(MLP, task)

    def predict(self, x: np.ndarray) -> RegressorOutput:
        return RegressorOutput(compute_outputs(MLP, self.parameters, x, ROWS_PER_BATCH).T, x[:, :0])


class VSNNetwork:
    """A variable selection network (Lim et al. 2021).

    Each feature's GRN is a function of one variable and most of the work, so it is tabulated once and
    interpolated linearly. Layer normalisation can make it almost a step, so it is evaluated exactly wherever
    the table's error would exceed `MAX_TABLE_ERROR`, or the parameter `max_table_error` if there is one.
    """

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.output_count = len(parameters["output_kernel"])
        feature_count = len(parameters["encoding_kernel"])
        step_count = 2 * TABLE_RADIUS_STD * TABLE_STEPS_PER_STD
        knots = np.arange(step_count + 1, dtype=np.float32) / TABLE_STEPS_PER_STD - TABLE_RADIUS_STD
        responses = self._compute_responses(np.tile(knots, (feature_count, 1))).swapaxes(0, 1)
        self.table_values = responses[..., :-1].reshape(self.output_count, -1)
        self.table_slopes = np.diff(responses).reshape(self.output_count, -1)
        self.table_centers = step_count * np.arange(feature_count)[:, None] + step_count // 2
        # The error of linear interpolation is an eighth of the second difference.
        knot_errors = np.pad(np.abs(np.diff(responses, 2)).max(axis=0) / 8, ((0, 0), (1, 1)))
        step_errors = np.maximum(knot_errors[:, :-1], knot_errors[:, 1:])
        self.is_inaccurate = step_errors.ravel() > parameters.get("max_table_error", MAX_TABLE_ERROR)

    @staticmethod
    def fit(task: FitTask) -> FitResult:
        return train_network(VSN, task)

    def predict(self, x: np.ndarray) -> RegressorOutput:
        outputs = map_batches(self._forward, x.T, ROWS_PER_BATCH).T
        return RegressorOutput(*np.hsplit(outputs, [self.output_count]))

    def _compute_responses(self, x: np.ndarray) -> np.ndarray:
        return map_batches(
            lambda batch: compute_feature_responses(NUMPY_BACKEND, self.parameters, batch, None), x
        )

    def _forward(self, x: np.ndarray) -> np.ndarray:
        """Return the outputs, with the selection weights stacked below them."""
        clipped = x.clip(1 - TABLE_RADIUS_STD, TABLE_RADIUS_STD - 1)
        steps = clipped * TABLE_STEPS_PER_STD
        whole_steps = np.floor(steps)
        indices = whole_steps.astype(np.intp) + self.table_centers
        increments = (steps - whole_steps) * self.table_slopes.take(indices, axis=1)
        responses = (self.table_values.take(indices, axis=1) + increments).swapaxes(0, 1)
        needs_exact = (clipped != x) | self.is_inaccurate.take(indices)
        if needs_exact.any():
            # Pack each feature's cells to the left, so that the work is that of the feature with the most.
            features, rows = np.nonzero(needs_exact)
            columns = np.arange(len(features)) - np.searchsorted(features, features)
            packed = np.zeros((len(x), columns.max() + 1), np.float32)
            packed[features, columns] = x[features, rows]
            responses[features, :, rows] = self._compute_responses(packed)[features, :, columns]
        return np.vstack(combine_feature_responses(NUMPY_BACKEND, self.parameters, x, responses, None))
