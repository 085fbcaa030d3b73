"""The networks against plain Keras ones that have one GRN for each feature and the same parameters."""

import keras
import numpy as np
import pytest
from keras_peer import build_keras_mlp, build_keras_vsn

from marsrh.regressors.architectures import MLP, VSN, compute_outputs, initialize_parameters
from marsrh.regressors.base import Dataset, FitTask
from marsrh.regressors.config import RegressorConfig
from marsrh.regressors.networks import MLPNetwork, VSNNetwork

FEATURE_COUNT = 3
WIDTH = 4
X = np.random.default_rng(1).normal(size=(32, FEATURE_COUNT)).astype("float32")


def generate_parameters(architecture):
    rng = np.random.default_rng(0)
    shapes = architecture.get_shapes(FEATURE_COUNT, WIDTH, 1)
    return {name: rng.normal(0, 0.7, shape).astype("float32") for name, shape in shapes.items()}


def convert_vsn_to_keras(parameters):
    model = build_keras_vsn(FEATURE_COUNT, WIDTH, 0.0)
    for layer in (layer for layer in model.layers if layer.weights):
        feature_index = tuple(int(character) for character in layer.name if character.isdigit())
        prefix = "".join(character for character in layer.name if not character.isdigit())
        if "norm" in prefix:
            names = [prefix.replace("norm", "scale"), prefix.replace("norm", "offset")]
        else:
            names = [f"{prefix}_kernel", f"{prefix}_bias"]
        pairs = zip(names, layer.weights, strict=True)
        layer.set_weights([parameters[name][feature_index].T.reshape(weight.shape) for name, weight in pairs])
    assert model.count_params() == sum(array.size for array in parameters.values())
    return model


def test_vsn_predict_matches_keras():
    parameters = generate_parameters(VSN)
    model = convert_vsn_to_keras(parameters)
    values, weights = keras.Model(model.input, [model.output, model.get_layer("weights").output])(X)
    output = VSNNetwork(parameters).predict(X)
    assert output.values == pytest.approx(values.numpy(), abs=2e-5)
    assert output.selection_weights == pytest.approx(weights.numpy(), abs=2e-5)


def test_mlp_predict_matches_keras():
    parameters = generate_parameters(MLP)
    model = build_keras_mlp(FEATURE_COUNT, WIDTH, 0.0)
    weights = []
    for layer in ("hidden0", "hidden1", "hidden2", "output"):
        weights += [parameters[f"{layer}_kernel"].T, parameters[f"{layer}_bias"][:, 0]]
    model.set_weights(weights)
    assert MLPNetwork(parameters).predict(X).values == pytest.approx(model(X).numpy(), abs=2e-5)


def test_vsn_fit_takes_same_steps_as_keras():
    y = np.sin(X[:, 0]) + X[:, 1]
    config = RegressorConfig(
        "vsn",
        {"encoding_size": WIDTH, "batch_size": 32, "learning_rate": 0.01, "dropout": 0, "max_epochs": 20},
    )
    result = VSNNetwork.fit(FitTask(config, ("mse",), Dataset(X, y)))

    initial = initialize_parameters(VSN.get_shapes(FEATURE_COUNT, WIDTH, 1), np.random.default_rng(0))
    model = convert_vsn_to_keras(initial)
    model.compile(keras.optimizers.Adam(0.01), "mse")
    history = model.fit(X, y, batch_size=32, epochs=20, verbose=0).history
    assert result.history["train"] == pytest.approx(history["loss"], rel=2e-3)
    assert VSNNetwork(result.parameters).predict(X).values == pytest.approx(model(X).numpy(), abs=2e-3)


def test_vsn_predict_is_exact_at_steep_responses_and_beyond_table():
    """With zero biases, layer normalisation makes each response almost a step at 0."""
    parameters = initialize_parameters(VSN.get_shapes(FEATURE_COUNT, WIDTH, 1), np.random.default_rng(0))
    parameters["encoding_kernel"] *= 20
    scales = np.repeat([0.01, 1, 20], 1000)[:, None]
    x = (scales * np.random.default_rng(1).normal(size=(3000, FEATURE_COUNT))).astype("float32")
    expected = compute_outputs(VSN, parameters, x).T
    table_only = VSNNetwork(parameters | {"max_table_error": np.inf})
    assert np.abs(table_only.predict(x).values - expected).max() > 0.01
    assert VSNNetwork(parameters).predict(x).values == pytest.approx(expected, abs=2e-4)
