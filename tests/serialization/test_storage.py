"""format_* hold models of simulated data as each release stored them, and that release's predictions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from marsrh import (
    ClimatologyBaseline,
    InputError,
    KrigingModel,
    QuantileModel,
    fill_gaps,
    load_model,
    save_model,
)

FIXTURES = Path(__file__).parent
FIXTURE_NAMES = ["vsn-best", "vsn-paper", "linear-best", "mlp-best", "xgboost-paper"]
STORED_MODELS = [f"format_{version}/{name}" for version in (1, 2) for name in FIXTURE_NAMES]
CURRENT_MODELS = [f"format_3/{name}" for name in ("vsn-best", "vsn-paper", "xgboost-best")]


@pytest.fixture
def table():
    return pd.read_csv(FIXTURES / "format_1" / "input.csv")


@pytest.fixture
def model_directory(tmp_path):
    return Path(shutil.copytree(FIXTURES / "format_1" / "linear-best", tmp_path / "model"))


@pytest.mark.parametrize("name", [*STORED_MODELS, *CURRENT_MODELS])
def test_load_model_reproduces_stored_predictions(name, table):
    expected = pd.read_csv(FIXTURES / name / "expected.csv")
    pd.testing.assert_frame_equal(load_model(FIXTURES / name).predict(table), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", STORED_MODELS)
def test_save_model_round_trips_older_format(name, table, tmp_path):
    model = load_model(FIXTURES / name)
    save_model(model, tmp_path)
    pd.testing.assert_frame_equal(load_model(tmp_path).predict(table), model.predict(table))


@pytest.mark.parametrize("name", STORED_MODELS)
def test_older_format_predicts_monotone_quantiles(name, table):
    model = load_model(FIXTURES / name)
    predictions = model.predict(table, quantiles=(0.001, 0.1, 0.3, 0.5, 0.9, 0.999), impute_missing=True)
    assert (np.diff(predictions.filter(regex=r"^p\d")) >= 0).all()
    assert (predictions["p99.9"] > predictions["p90"]).any()
    expected = model.predict(table, impute_missing=True)
    pd.testing.assert_frame_equal(predictions[expected.columns], expected)


@pytest.mark.parametrize("name", STORED_MODELS)
def test_older_format_output_function_gives_prediction(name, table):
    model = load_model(FIXTURES / name)
    outputs = model.ensemble_.predict_point(model.get_feature_matrix(table))
    actual = model.build_output_function(table)(np.stack([outputs, outputs]))
    assert actual[1] == pytest.approx(model.predict(table, impute_missing=True)["prediction"].to_numpy())


def test_format_2_fills_within_the_interval_that_its_release_gave():
    directory = FIXTURES / "format_2" / "vsn-best"
    expected = pd.read_csv(directory / "filled.csv")
    table = expected[["sol", "lmst", "rh", "t", "simulated"]]
    filled = fill_gaps(table, model=load_model(directory))
    assert filled["is_filled"].any()
    assert filled["rh_filled"].between(expected["rh_p10"], expected["rh_p90"]).all()


def test_older_format_fit_raises(small_table):
    with pytest.raises(InputError, match="earlier release"):
        load_model(FIXTURES / "format_2" / "linear-best").fit(small_table)


@pytest.mark.parametrize(
    "model",
    [
        ClimatologyBaseline(),
        KrigingModel("linear"),
        KrigingModel("xgboost", target="ps", loss="mae"),
        QuantileModel("linear", random_state=np.int64(3)),
        QuantileModel("xgboost", features=("t", "ps"), loss="mae", balance=False, hyperparameters={"eta": 1}),
    ],
    ids=lambda model: f"{type(model).__name__}-{model.name}",
)
def test_save_model_round_trips_predictions(model, small_table, tmp_path):
    save_model(model.fit(small_table), tmp_path / "new" / "model")
    loaded = load_model(str(tmp_path / "new" / "model"))
    rows = small_table.assign(t=small_table["t"].mask(small_table.index % 7 == 0))
    options = {"quantiles": (0.02, 0.5, 0.9), "impute_missing": True}
    assert type(loaded) is type(model)
    pd.testing.assert_frame_equal(
        loaded.predict(rows, **options), model.predict(rows, **options), check_exact=True
    )


def test_loaded_kriging_model_samples_same_draws(small_table, tmp_path):
    model = KrigingModel("linear").fit(small_table[:1500])
    save_model(model, tmp_path)
    options = {"observations": small_table[1500::2], "draw_count": 3}
    rows = small_table[1501::2]
    assert np.array_equal(load_model(tmp_path).sample(rows, **options), model.sample(rows, **options))


def test_save_model_writes_standard_json_for_infinite_bounds(tmp_path):
    save_model(load_model(FIXTURES / "format_1" / "vsn-paper"), tmp_path)
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    assert load_model(tmp_path).bounds_ == pytest.approx((-np.inf, np.inf))


def test_save_model_raises_on_unfitted_model(tmp_path):
    with pytest.raises(InputError, match="not fitted"):
        save_model(QuantileModel(), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_save_model_raises_if_directory_is_file(model_directory):
    with pytest.raises(InputError, match="Cannot save the model"):
        save_model(load_model(model_directory), model_directory / "model.json")


def test_load_model_raises_on_newer_format(model_directory):
    (model_directory / "model.json").write_text(json.dumps({"format_version": 4}))
    with pytest.raises(InputError, match="format version 4"):
        load_model(model_directory)


def test_load_model_raises_on_missing_directory(tmp_path):
    with pytest.raises(InputError, match="not a complete marsrh model"):
        load_model(tmp_path / "absent")


@pytest.mark.parametrize("name", ["model.json", "arrays.npz"])
def test_load_model_raises_on_truncated_file(name, model_directory):
    (model_directory / name).write_bytes((model_directory / name).read_bytes()[:200])
    with pytest.raises(InputError, match="not a complete marsrh model"):
        load_model(model_directory)


def test_load_model_rejects_pickled_arrays(model_directory):
    with np.load(model_directory / "arrays.npz") as file:
        arrays = dict(file)
    np.savez(model_directory / "arrays.npz", **arrays | {"0": arrays["0"].astype(object)})
    with pytest.raises(InputError, match="pickle"):
        load_model(model_directory)
