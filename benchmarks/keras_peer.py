"""The peers: a VSN and an MLP as they are usually written in Keras, with one GRN for each feature."""

import keras
from keras import layers


def _apply_grn(x, width: int, dropout: float, name: str):
    hidden = layers.Dense(width, activation="elu", name=f"{name}_first")(x)
    hidden = layers.Dropout(dropout)(layers.Dense(width, name=f"{name}_second")(hidden))
    gate = layers.Dense(width, activation="sigmoid", name=f"{name}_gate")(hidden)
    gated = gate * layers.Dense(width, name=f"{name}_value")(hidden)
    skip = x if x.shape[-1] == width else layers.Dense(width, name=f"{name}_skip")(x)
    return layers.LayerNormalization(name=f"{name}_norm")(skip + gated)


def build_keras_vsn(feature_count: int, width: int, dropout: float) -> keras.Model:
    x = keras.Input((feature_count,))
    encodings = [layers.Dense(width, name=f"encoding{i}")(x[:, i : i + 1]) for i in range(feature_count)]
    responses = [_apply_grn(encoding, width, dropout, f"feature{i}") for i, encoding in enumerate(encodings)]
    selector = _apply_grn(layers.Concatenate()(encodings), width, dropout, "selector")
    weights = layers.Dense(feature_count, activation="softmax", name="weights")(selector)
    combined = keras.ops.sum(keras.ops.stack(responses, axis=1) * weights[:, :, None], axis=1)
    return keras.Model(x, layers.Dense(1, name="output")(combined))


def build_keras_mlp(feature_count: int, width: int, dropout: float) -> keras.Model:
    hidden = [layer for _ in range(3) for layer in (layers.Dense(width, "relu"), layers.Dropout(dropout))]
    return keras.Sequential([keras.Input((feature_count,)), *hidden, layers.Dense(1)])


def build_quantile_loss(level: float):
    def compute_loss(observed, predicted):
        error = observed - predicted
        return keras.ops.mean(keras.ops.maximum(level * error, (level - 1) * error), axis=-1)

    return compute_loss
