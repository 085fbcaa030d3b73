"""A network's training loop: shuffling, dropout noise and early stopping around the compiled steps."""

import logging
import math
import time
from typing import TYPE_CHECKING

import numpy as np

from ..exceptions import ConvergenceError
from .architectures import (
    NUMPY_BACKEND,
    VSN,
    Architecture,
    combine_feature_responses,
    compute_feature_responses,
    compute_outputs,
    initialize_parameters,
    map_batches,
)
from .base import Dataset, FitResult, FitTask, History, Parameters
from .losses import LOSS_QUANTILES, compute_mean_loss

if TYPE_CHECKING:
    from .xla import CompiledNetwork

SELECTION_LOSS_WEIGHT = 0.1  # of the auxiliary cross-entropy, relative to the loss of the standardised target
VALIDATION_BATCH_SIZE = 1_024
PROGRESS_INTERVAL_SECONDS = 30

logger = logging.getLogger(__name__)


@np.errstate(all="ignore")  # divergence is reported as ConvergenceError
def train_network(architecture: Architecture, task: FitTask) -> FitResult:
    """Train with Adam, and return the parameters of the best validation epoch, or else of the last epoch."""
    from .xla import get_compiled_network

    hyperparameters = task.config.hyperparameters
    network = get_compiled_network(
        architecture,
        feature_count=task.train.x.shape[1],
        width=int(hyperparameters[architecture.width_hyperparameter]),
        output_count=len(task.losses),
        batch_size=_get_batch_size(task),
        has_dropout=hyperparameters["dropout"] > 0,
    )
    trainer = _Trainer(network, task)
    history: History = {}
    best_parameters = trainer.parameters
    best_epoch = 0
    epoch_count = task.iteration_count or int(hyperparameters["max_epochs"])
    last_log_time = time.monotonic()
    for epoch in range(epoch_count):
        if time.monotonic() - last_log_time > PROGRESS_INTERVAL_SECONDS:
            logger.info("Training %s: epoch %d of at most %d", task.config.name, epoch + 1, epoch_count)
            last_log_time = time.monotonic()
        history.setdefault("train", []).append(trainer.train_epoch())
        if task.validation is not None:
            history.setdefault("val", []).append(trainer.compute_loss(task.validation))
        if not all(np.isfinite(curve[-1]) for curve in history.values()):
            raise ConvergenceError(
                f"Training of {task.config.name} diverged: the loss is not finite in epoch {epoch + 1}. "
                f"Use a learning_rate below {hyperparameters['learning_rate']:g}."
            )
        if task.validation is None or history["val"][-1] == min(history["val"]):
            best_parameters = trainer.parameters
            best_epoch = epoch
        elif epoch - best_epoch >= hyperparameters["patience"]:
            break
    return FitResult(best_parameters, history)


def _get_batch_size(task: FitTask) -> int:
    """Return the hyperparameter, or less if there are fewer rows."""
    batch_size = int(task.config.hyperparameters["batch_size"])
    row_count = len(task.train.y)
    if row_count >= batch_size:
        return batch_size
    # An epoch of fixed length cycles through the rows, so round down: similar folds then share one program.
    return 2 ** int(math.log2(row_count)) if task.epoch_row_count else row_count


def compute_permutation_effects(parameters: Parameters, x: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return the change of a VSN's first output when one feature at a time is permuted by `order`.

    `x` and the result have the shape (feature_count, row_count). A feature's GRN depends on that feature
    alone, so its responses are computed once and permuted, and only the selector is evaluated again.
    """
    responses = map_batches(
        lambda batch: compute_feature_responses(NUMPY_BACKEND, parameters, batch, None), x
    )
    x = x.copy()

    def compute_output() -> np.ndarray:
        return combine_feature_responses(NUMPY_BACKEND, parameters, x, responses[:, :1], None)[0][0]

    reference = compute_output()
    effects = np.empty_like(x)
    for feature in range(len(x)):
        original_x = x[feature].copy()
        original_responses = responses[feature].copy()
        x[feature] = original_x[order]
        responses[feature] = original_responses[:, order]
        effects[feature] = compute_output() - reference
        x[feature] = original_x
        responses[feature] = original_responses
    return effects


class _Trainer:
    """The optimiser state and random generator of one fit."""

    def __init__(self, network: CompiledNetwork, task: FitTask) -> None:
        self.network = network
        self.task = task
        self.rng = np.random.default_rng(task.config.random_state)
        self.is_guided = task.config.guide_selection_weights and network.architecture is VSN
        initial = initialize_parameters(network.shapes, self.rng)
        if self.is_guided:  # uniform selection weights, so that initialisation favours no feature
            initial["weights_kernel"][:] = 0
        vector = np.concatenate([array.ravel() for array in initial.values()])
        # The parameters, Adam's two moments, and the running average of the parameters.
        self.state = [vector, np.zeros_like(vector), np.zeros_like(vector), vector]
        self.step_count = 0
        self.rows = np.column_stack(task.train).astype(np.float32, copy=False)

    @property
    def parameters(self) -> Parameters:
        current, _, _, average = self.state
        vector = average if self.task.config.average_parameters else current
        arrays = zip(
            self.network.shapes.items(), np.split(vector, np.cumsum(self.network.sizes)[:-1]), strict=True
        )
        return {name: array.reshape(shape) for (name, shape), array in arrays}

    def train_epoch(self) -> float:
        """Make one shuffled pass and return its mean loss. The last batch wraps around to the first rows."""
        hyperparameters = self.task.config.hyperparameters
        steps_per_call, *_, batch_size = self.network.noise_shape
        epoch_steps = math.ceil((self.task.epoch_row_count or len(self.rows)) / batch_size)
        call_count = math.ceil(epoch_steps / steps_per_call)
        order = np.resize(self.rng.permutation(len(self.rows)), (call_count, steps_per_call, batch_size))
        weight_targets = self._compute_weight_targets(
            order[..., : self.network.guided_row_count], epoch_steps
        )
        total_loss = 0.0
        for call, indices in enumerate(order):
            call_steps = min(steps_per_call, epoch_steps - call * steps_per_call)
            *self.state, loss = self.network.train(
                *self.state,
                self.rows[indices].transpose(0, 2, 1),
                self._generate_noise(call_steps if hyperparameters["dropout"] else 0),
                call_steps,
                self.step_count,
                hyperparameters["learning_rate"],
                min(255, round(256 * hyperparameters["dropout"])),
                [[name == "mse"] for name in self.task.losses],
                [[LOSS_QUANTILES.get(name, 0)] for name in self.task.losses],
                weight_targets[call],
            )
            self.step_count += call_steps
            total_loss += float(loss)
        return total_loss / epoch_steps

    def compute_loss(self, dataset: Dataset) -> float:
        errors = dataset.y - compute_outputs(
            self.network.architecture, self.parameters, dataset.x, VALIDATION_BATCH_SIZE
        )
        return sum(map(compute_mean_loss, self.task.losses, errors, strict=True))

    def _generate_noise(self, step_count: int) -> np.ndarray:
        """Return random bytes for the first `step_count` steps. XLA's own generator is much slower."""
        shape = self.network.noise_shape
        byte_count = step_count * math.prod(shape[1:])
        noise = self.rng.bit_generator.random_raw(math.ceil(byte_count / 8)).view(np.uint8)[:byte_count]
        if step_count < shape[0]:
            noise = np.concatenate([noise, np.zeros(math.prod(shape) - byte_count, np.uint8)])
        return noise.reshape(shape)

    def _compute_weight_targets(self, indices: np.ndarray, step_count: int) -> np.ndarray:
        """Return targets for these rows' selection weights, of shape (calls, steps, features, rows).

        A selection weight is not identifiable: it trades off against the size of the response that it
        multiplies. Its target is therefore the feature's permutation effect on the row's output. Effects
        above the mean count by their square root: a larger weight causes a larger effect, and that feedback
        would select one of several correlated features at random.
        """
        feature_count = self.rows.shape[1] - 1
        targets = np.zeros((indices.size, feature_count), np.float32)
        if self.is_guided:
            x = self.rows[indices.ravel()[: step_count * self.network.guided_row_count], :-1]
            changes = compute_permutation_effects(self.parameters, x.T, self.rng.permutation(len(x)))
            effects = np.abs(changes) + 1e-9
            effects /= np.sqrt(effects + effects.mean(axis=0))
            row_weight = SELECTION_LOSS_WEIGHT / self.network.guided_row_count
            targets[: len(x)] = row_weight * (effects / effects.sum(axis=0)).T
        return targets.reshape(*indices.shape, feature_count).swapaxes(2, 3)
