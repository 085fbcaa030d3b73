"""The forward passes of the VSN and the MLP, written once for NumPy and for TensorFlow.

Samples lie along the last axis, so every element-wise operation runs over contiguous memory. Features are a
batch axis: a per-feature kernel has the shape (feature_count, output_count, input_count).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

type Array = Any  # a NumPy array or a TensorFlow tensor
type Arrays = dict[str, Array]
type Shapes = dict[str, tuple[int, ...]]

LAYER_NORM_EPSILON = 1e-3  # Keras's default
MLP_LAYER_COUNT = 3
SMALL_BATCH_SIZE = 256  # samples; the activations of all features' GRNs stay in the processor's cache


@dataclass(frozen=True)
class Backend:
    """The operations that a forward pass needs from an array library, besides arithmetic."""

    elu: Callable[[Array], Array]
    relu: Callable[[Array], Array]
    tanh: Callable[[Array], Array]
    exp: Callable[[Array], Array]
    sqrt: Callable[[Array], Array]
    apply_affine: Callable[[Array, Array, Array], Array]  # slope * x + intercept, for each feature and unit
    sum_squares: Callable[[Array], Array]  # over axis -2, which is kept
    max: Callable[..., Array]
    sum: Callable[..., Array]
    reshape: Callable[..., Array]


def _compute_elu(x: np.ndarray) -> np.ndarray:
    negative = np.minimum(x, np.zeros(x.shape[-1], x.dtype))  # twice as fast as with a scalar
    np.exp(negative, out=negative)
    negative -= 1
    return np.maximum(x, negative, out=negative)


def _apply_affine(slope: np.ndarray, intercept: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.concatenate([slope, intercept], axis=2) @ np.stack([x, np.ones_like(x)], axis=1)


NUMPY_BACKEND = Backend(
    elu=_compute_elu,
    relu=lambda x: np.maximum(x, 0),
    tanh=np.tanh,
    exp=np.exp,
    sqrt=np.sqrt,
    apply_affine=_apply_affine,
    sum_squares=lambda x: np.einsum("...ij,...ij->...j", x, x)[..., None, :],
    max=np.max,
    sum=np.sum,
    reshape=np.reshape,
)


@dataclass(frozen=True)
class Architecture:
    """A network's parameter shapes and forward pass.

    `get_shapes(feature_count, width, output_count)` names the parameters. `forward(backend, parameters, x,
    dropout_masks)` takes x of shape (feature_count, sample_count). It returns outputs of shape (output_count,
    sample_count), and selection weights shaped like x or None. `dropout_masks` is None, or multipliers of
    shape (count_dropout_masks(feature_count), width, sample_count).
    """

    width_hyperparameter: str
    get_shapes: Callable[[int, int, int], Shapes]
    count_dropout_masks: Callable[[int], int]
    forward: Callable[[Backend, Arrays, Array, Array | None], tuple[Array, Array | None]]


def map_batches(
    function: Callable[[np.ndarray], np.ndarray], x: np.ndarray, batch_size: int = SMALL_BATCH_SIZE
) -> np.ndarray:
    """Apply `function` to `x` of shape (feature_count, sample_count), in batches along the last axis.

    The last batch is padded with zeros, so that a sample's rounding does not depend on the other samples.
    """
    sample_count = x.shape[1]
    batch_count = max(1, math.ceil(sample_count / batch_size))
    padded = np.zeros((len(x), batch_count * batch_size), np.float32)
    padded[:, :sample_count] = x
    outputs = [function(np.ascontiguousarray(batch)) for batch in np.hsplit(padded, batch_count)]
    return np.concatenate(outputs, axis=-1)[..., :sample_count]


def compute_outputs(
    architecture: Architecture, parameters: Arrays, x: np.ndarray, batch_size: int = SMALL_BATCH_SIZE
) -> np.ndarray:
    """Return outputs of shape (output_count, row_count) for `x` of shape (row_count, feature_count)."""
    return map_batches(
        lambda batch: architecture.forward(NUMPY_BACKEND, parameters, batch, None)[0], x.T, batch_size
    )


def initialize_parameters(shapes: Shapes, rng: np.random.Generator) -> Arrays:
    """Return Keras's defaults: Glorot-uniform kernels, each by its own fans, unit scales and zero biases."""
    parameters = {}
    for name, shape in shapes.items():
        if name.endswith("kernel"):
            limit = math.sqrt(6 / sum(shape[-2:]))
            parameters[name] = rng.uniform(-limit, limit, shape).astype(np.float32)
        else:
            parameters[name] = np.full(shape, 1 if name.endswith("scale") else 0, np.float32)
    return parameters


def _get_dense_shapes(name: str, output_count: int, input_count: int, stack: tuple[int, ...] = ()) -> Shapes:
    return {f"{name}_kernel": (*stack, output_count, input_count), f"{name}_bias": (*stack, output_count, 1)}


def _apply_dense(parameters: Arrays, name: str, x: Array) -> Array:
    y = parameters[f"{name}_kernel"] @ x
    y += parameters[f"{name}_bias"]
    return y


def _get_grn_shapes(name: str, width: int, input_count: int, stack: tuple[int, ...] = ()) -> Shapes:
    shapes = _get_dense_shapes(f"{name}_first", width, input_count, stack)
    for layer in ("second", "gate", "value"):
        shapes |= _get_dense_shapes(f"{name}_{layer}", width, width, stack)
    return shapes | {f"{name}_scale": (*stack, width, 1), f"{name}_offset": (*stack, width, 1)}


def _apply_grn(
    backend: Backend,
    parameters: Arrays,
    name: str,
    first_layer: Array,
    skip: Array,
    dropout_mask: Array | None,
    projection: Array,
) -> Array:
    """Return `projection` @ a gated residual network (Lim et al. 2021, eq. 2 to 5), given its first layer.

    Consecutive linear maps are multiplied together, which is cheaper than applying each to the samples.
    """
    hidden = backend.elu(first_layer)
    if dropout_mask is not None:
        hidden = _apply_dense(parameters, f"{name}_second", hidden) * dropout_mask

    def apply_halved_dense(layer: str) -> Array:
        kernel = 0.5 * parameters[f"{name}_{layer}_kernel"]
        bias = 0.5 * parameters[f"{name}_{layer}_bias"]
        if dropout_mask is None:
            bias = kernel @ parameters[f"{name}_second_bias"] + bias
            kernel = kernel @ parameters[f"{name}_second_kernel"]
        y = kernel @ hidden
        y += bias
        return y

    x = backend.tanh(apply_halved_dense("gate"))
    x += 1  # twice the sigmoid, without overflow
    x *= apply_halved_dense("value")
    x += skip

    *stack, width, _ = parameters[f"{name}_scale"].shape
    mean = backend.sum(x, axis=-2, keepdims=True) / width
    variance = backend.relu(backend.sum_squares(x) / width - mean * mean)
    scaled = projection * backend.reshape(parameters[f"{name}_scale"], (*stack, 1, width))
    centered = scaled - backend.sum(scaled, axis=-1, keepdims=True) / width
    offset = projection @ parameters[f"{name}_offset"]
    return (centered @ x) / backend.sqrt(variance + LAYER_NORM_EPSILON) + offset


def _get_vsn_shapes(feature_count: int, width: int, output_count: int) -> Shapes:
    return (
        _get_dense_shapes("encoding", width, 1, (feature_count,))
        | _get_grn_shapes("feature", width, width, (feature_count,))
        | _get_grn_shapes("selector", width, feature_count * width)
        | _get_dense_shapes("selector_skip", width, feature_count * width)
        | _get_dense_shapes("weights", feature_count, width)
        | _get_dense_shapes("output", output_count, width)
    )


def compute_feature_responses(backend: Backend, parameters: Arrays, x: Array, masks: Array | None) -> Array:
    """Return the output of each feature's GRN, of shape (feature_count, output_count, sample_count)."""
    # The encoding is linear, so the dense layers that follow it are folded into it and applied to x.
    slope = parameters["encoding_kernel"]
    intercept = parameters["encoding_bias"]
    first_slope = parameters["feature_first_kernel"] @ slope
    first_layer = backend.apply_affine(first_slope, _apply_dense(parameters, "feature_first", intercept), x)
    skip = backend.apply_affine(slope, intercept, x)
    return _apply_grn(backend, parameters, "feature", first_layer, skip, masks, parameters["output_kernel"])


def combine_feature_responses(
    backend: Backend, parameters: Arrays, x: Array, responses: Array, mask: Array | None
) -> tuple[Array, Array]:
    """Return the sum of `responses` weighted by the selection weights, and those weights."""
    slope = parameters["encoding_kernel"]
    feature_count, width, _ = slope.shape

    def apply_dense_to_encodings(name: str) -> Array:
        kernel = backend.reshape(parameters[f"{name}_kernel"], (width, feature_count, width))
        bias = _apply_dense(parameters, name, backend.reshape(parameters["encoding_bias"], (-1, 1)))
        return backend.sum(kernel * slope[..., 0], axis=2) @ x + bias

    first_layer = apply_dense_to_encodings("selector_first")
    skip = apply_dense_to_encodings("selector_skip")
    logits = _apply_grn(
        backend, parameters, "selector", first_layer, skip, mask, parameters["weights_kernel"]
    )
    logits += parameters["weights_bias"]
    weights = backend.exp(logits - backend.max(logits, axis=0))
    weights /= backend.sum(weights, axis=0)
    return backend.sum(responses * weights[:, None, :], axis=0) + parameters["output_bias"], weights


def _forward_vsn(backend: Backend, parameters: Arrays, x: Array, masks: Array | None) -> tuple[Array, Array]:
    responses = compute_feature_responses(backend, parameters, x, None if masks is None else masks[:-1])
    return combine_feature_responses(backend, parameters, x, responses, None if masks is None else masks[-1])


def _get_mlp_shapes(feature_count: int, width: int, output_count: int) -> Shapes:
    shapes = _get_dense_shapes("output", output_count, width)
    for layer in range(MLP_LAYER_COUNT):
        shapes |= _get_dense_shapes(f"hidden{layer}", width, width if layer else feature_count)
    return shapes


def _forward_mlp(backend: Backend, parameters: Arrays, x: Array, masks: Array | None) -> tuple[Array, None]:
    for layer in range(MLP_LAYER_COUNT):
        x = backend.relu(_apply_dense(parameters, f"hidden{layer}", x))
        if masks is not None:
            x *= masks[layer]
    return _apply_dense(parameters, "output", x), None


VSN = Architecture("encoding_size", _get_vsn_shapes, lambda feature_count: feature_count + 1, _forward_vsn)
MLP = Architecture("mlp_dimension", _get_mlp_shapes, lambda _: MLP_LAYER_COUNT, _forward_mlp)
