import mlflow
import pandas as pd
import pytest

import marsrh
from marsrh.sources.simulator import simulate

FIRST_URI = "models:/mars-rh-linear/1"
REFITTED_URI = "models:/mars-rh-linear/2"


@pytest.fixture(scope="module")
def table():
    return simulate(samples=2000)[["sol", "lmst", "rh", "tsurf", "simulated"]][:800]


@pytest.fixture(scope="module")
def training(table, tmp_path_factory):
    """A store with one model of the training rows, and the same refitted on all rows."""
    directory = tmp_path_factory.mktemp("evaluate")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{directory / 'mlflow.db'}")
        mlflow.set_tracking_uri(uri)
        results = [marsrh.train(data=table, model="linear", refit=refit) for refit in (False, True)]
        yield results[0]
        mlflow.set_tracking_uri(None)


def find_children(run_id):
    return mlflow.search_runs(filter_string=f"tags.mlflow.parentRunId = '{run_id}'")


def test_evaluate_reproduces_the_test_scores_of_train(table, training):
    run_id, comparison = marsrh.evaluate(data=table, model_uri=FIRST_URI)
    pd.testing.assert_frame_equal(comparison, training.table.drop("linear, solar features only"), rtol=1e-4)
    child = find_children(run_id).iloc[0]
    assert child["metrics.trained_mse"] != child["metrics.test_mse"]
    assert "scored apart" in mlflow.artifacts.load_text(f"runs:/{run_id}/report.html")


def test_evaluate_names_two_versions_and_has_no_test_after_a_refit(table, training):
    run_id, comparison = marsrh.evaluate(data=table, model_uri=f"{FIRST_URI},{REFITTED_URI}")
    assert list(comparison.index[:2]) == ["mars-rh-linear version 1", "mars-rh-linear version 2"]
    children = find_children(run_id)
    assert set(children["params.model_uri"]) == {FIRST_URI, REFITTED_URI}
    assert "metrics.trained_mse" in children and "metrics.test_mse" not in children


@pytest.mark.parametrize(
    ("dropped_column", "uri", "message"),
    [
        ("tsurf", FIRST_URI, "no column 'tsurf'"),
        ("lmst", FIRST_URI, "no time of day|repeats the time"),
        ("simulated", FIRST_URI, "simulated data.*marsrh train --data"),
        ("rh", FIRST_URI, "no column 'rh'"),
        ([], "models:/mars-rh-linear/9", "No model at"),
    ],
)
def test_evaluate_raises_on_an_unusable_table_or_model(table, training, dropped_column, uri, message):
    with pytest.raises(marsrh.InputError, match=message):
        marsrh.evaluate(data=table.drop(columns=dropped_column), model_uri=uri)
