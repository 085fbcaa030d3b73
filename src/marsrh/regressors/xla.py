"""A network's training steps, compiled once by XLA.

Only the architecture, the batch size and the presence of dropout are compiled in. The learning rate, the
dropout rate, the losses and the row count are arguments, so one program serves every output, ensemble
member, fold and seed.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from .architectures import Architecture, Array, Arrays, Backend


@contextmanager
def _set_environment_defaults(**defaults: str) -> Iterator[None]:
    """Set missing environment variables, and on exit undo every change made within the context."""
    original = os.environ.copy()
    os.environ.update(defaults | original)
    try:
        yield
    finally:
        for name in os.environ.keys() - original.keys():
            del os.environ[name]
        os.environ.update(original)


def _create_session(graph: Any, thread_count: int) -> Any:
    """Create a session with its own thread count, which leaves TensorFlow's global settings unchanged."""
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=thread_count, inter_op_parallelism_threads=-1, device_count={"GPU": 0}
    )
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.compat.v1.Session(graph=graph, config=config)


# TensorFlow reads each once: the log level on import, and the per-session thread pools in its first session.
with _set_environment_defaults(TF_CPP_MIN_LOG_LEVEL="3", TF_OVERRIDE_GLOBAL_THREADPOOL="true"):
    import tensorflow as tf

    _create_session(tf.Graph(), 1).close()

TENSORFLOW_BACKEND = Backend(
    elu=tf.nn.elu,
    relu=tf.nn.relu,
    tanh=tf.tanh,
    exp=tf.exp,
    sqrt=tf.sqrt,
    apply_affine=lambda slope, intercept, x: slope * x[:, None, :] + intercept,
    sum_squares=lambda x: tf.reduce_sum(x * x, -2, keepdims=True),
    max=lambda x, axis: tf.stop_gradient(tf.reduce_max(x, axis)),  # only stabilises a softmax
    sum=tf.reduce_sum,
    reshape=tf.reshape,
)
# Adam (Kingma and Ba 2015), with Keras's defaults.
ADAM_BETA_1 = 0.9
ADAM_BETA_2 = 0.999
ADAM_EPSILON = 1e-7
MAX_NOISE_BYTES = 4_000_000  # dropout noise for one call
MIN_STEPS_PER_CALL = 4
MAX_STEPS_PER_CALL = 64
AVERAGING_FRACTION = 0.1  # the running average of the parameters covers about this fraction of all steps
MIN_THREADED_STEP_SIZE = (
    250_000  # features x width x batch size; below it XLA's threads cost more than they save
)
GUIDED_FRACTION = 1 / 32  # of each batch: the rows whose selection weights have a target
MAX_CACHED_NETWORKS = 16  # about 40 MB each; more than the shapes in a default tuning grid


def _compile_function(
    function: Callable[..., Any], thread_count: int, *specs: tuple[Any, tuple[int, ...]]
) -> Callable[..., Any]:
    """Compile `function` for NumPy arguments of the given dtypes and shapes."""
    with tf.Graph().as_default() as graph:
        inputs = [tf.compat.v1.placeholder(*spec) for spec in specs]
        outputs = tf.function(function, jit_compile=True, autograph=False)(*inputs)
    return _create_session(graph, thread_count).make_callable(outputs, inputs)


def _compute_loss(outputs: Array, y: Array, is_squared: Array, levels: Array) -> Array:
    """Return the sum over outputs of the MSE, where `is_squared` is 1, or else of the quantile loss."""
    error = y - outputs
    quantile_loss = tf.maximum(levels * error, (levels - 1) * error)
    return tf.reduce_sum(is_squared * error * error + (1 - is_squared) * quantile_loss) / y.shape[-1]


class CompiledNetwork:
    """The function `train` for one architecture and shape. The parameters are one flat vector."""

    def __init__(
        self,
        architecture: Architecture,
        feature_count: int,
        width: int,
        output_count: int,
        batch_size: int,
        has_dropout: bool,
    ) -> None:
        self.architecture = architecture
        self.has_dropout = has_dropout
        self.shapes = architecture.get_shapes(feature_count, width, output_count)
        self.sizes = [math.prod(shape) for shape in self.shapes.values()]
        mask_shape = (architecture.count_dropout_masks(feature_count), width) if has_dropout else (1, 1)
        max_step_count = MAX_NOISE_BYTES // (math.prod(mask_shape) * batch_size)
        step_count = min(MAX_STEPS_PER_CALL, max(MIN_STEPS_PER_CALL, max_step_count))
        self.noise_shape = (step_count, *mask_shape, batch_size)
        self.guided_row_count = math.ceil(GUIDED_FRACTION * batch_size)
        thread_count = 4 if feature_count * width * batch_size >= MIN_THREADED_STEP_SIZE else 1
        vector = (tf.float32, (sum(self.sizes),))
        self.train = _compile_function(
            self._train_steps,
            thread_count,
            *[vector] * 4,
            (tf.float32, (step_count, feature_count + 1, batch_size)),
            (tf.uint8, self.noise_shape),
            (tf.int32, ()),
            *[(tf.float32, ())] * 3,
            *[(tf.float32, (output_count, 1))] * 2,
            (tf.float32, (step_count, feature_count, self.guided_row_count)),
        )

    def _unflatten(self, flat: Array) -> Arrays:
        arrays = zip(self.shapes.items(), tf.split(flat, self.sizes), strict=True)
        return {name: tf.reshape(array, shape) for (name, shape), array in arrays}

    def _train_steps(
        self,
        flat: Array,
        mean: Array,
        variance: Array,
        average: Array,
        batches: Array,
        noise: Array,
        step_count: Array,
        previous_step_count: Array,
        learning_rate: Array,
        dropout_threshold: Array,
        is_squared: Array,
        levels: Array,
        weight_targets: Array,
    ) -> list[Array]:
        """Take Adam steps on the first `step_count` batches, whose last row is the target.

        A unit is dropped where its byte of `noise` is below `dropout_threshold`. `weight_targets` adds a
        cross-entropy for the selection weights of each batch's first rows. Returns the first four arguments,
        updated, and the sum of the batch losses.
        """

        def take_step(
            i: Array, flat: Array, mean: Array, variance: Array, average: Array, total: Array
        ) -> Any:
            masks = None
            if self.has_dropout:
                is_kept = tf.cast(noise[i], tf.float32) >= dropout_threshold
                masks = tf.cast(is_kept, tf.float32) * (256 / (256 - dropout_threshold))
            with tf.GradientTape() as tape:
                tape.watch(flat)
                outputs, weights = self.architecture.forward(
                    TENSORFLOW_BACKEND, self._unflatten(flat), batches[i, :-1], masks
                )
                objective = loss = _compute_loss(outputs, batches[i, -1], is_squared, levels)
                if weights is not None:
                    log_weights = tf.math.log(weights[:, : self.guided_row_count] + ADAM_EPSILON)
                    objective -= tf.reduce_sum(weight_targets[i] * log_weights)
            gradient = tape.gradient(objective, flat)
            t = previous_step_count + tf.cast(i, tf.float32) + 1
            mean += (1 - ADAM_BETA_1) * (gradient - mean)
            variance += (1 - ADAM_BETA_2) * (gradient * gradient - variance)
            rate = learning_rate * tf.sqrt(1 - ADAM_BETA_2**t) / (1 - ADAM_BETA_1**t)
            flat -= rate * mean / (tf.sqrt(variance) + ADAM_EPSILON)
            average += (flat - average) * (1 / (1 + AVERAGING_FRACTION * (t - 1)))
            return i + 1, flat, mean, variance, average, total + loss

        return tf.while_loop(
            lambda i, *_: i < step_count, take_step, (0, flat, mean, variance, average, 0.0)
        )[1:]


_build_network = lru_cache(MAX_CACHED_NETWORKS)(CompiledNetwork)
_build_lock = threading.Lock()


def get_compiled_network(architecture: Architecture, **shape: Any) -> CompiledNetwork:
    """Return the cached `CompiledNetwork(architecture, **shape)`. Concurrent fits build it once."""
    with _build_lock:
        return _build_network(architecture, **shape)


def clear_compiled_networks() -> None:
    """Release all compiled networks, so that the next fit compiles again."""
    _build_network.cache_clear()
