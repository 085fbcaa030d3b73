import sys

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from subprocesses import PROJECT_DIRECTORY, run_process

import marsrh

REGRESSORS = ("vsn", "linear", "mlp", "xgboost")
SCORES = ("mse", "mae", "r", "r2", "pinball_p10", "pinball_p90", "coverage_80", "width_80")
RELOAD_SCRIPT = """
import sys, mlflow, pandas as pd
table = pd.read_csv(sys.argv[1])
for name in sys.argv[2:]:
    model = mlflow.pyfunc.load_model(f"models:/mars-rh-{name}@champion")
    assert model.metadata.signature and model.input_example is not None
    table.join(model.predict(table[table.columns[::-1]])).to_parquet(f"{name}.parquet")
assert not {"tensorflow", "marsrh"} & set(sys.modules)
"""


class TrainingJob:
    """The store and the output of `mlflow run -e train` on the real nightly record."""

    def __init__(self, directory, table_path):
        (directory / "my table.csv").symlink_to(table_path)
        command = ["mlflow", "run", PROJECT_DIRECTORY, "-e", "train", "--env-manager", "local"]
        self.directory = directory
        self.output = run_process(*command, "-P", "data=my table.csv", "-P", "max_epochs=5", cwd=directory)
        self.client = mlflow.MlflowClient(f"sqlite:///{directory / 'mlflow.db'}")
        (self.parent,) = self.client.search_runs(["0"], "tags.stage = 'train'")
        self.children = find_children(self.client, self.parent.info.run_id)

    def read_table(self, run, name):
        path = self.client.download_artifacts(run.info.run_id, name)
        return pd.read_csv(path)


def find_children(client, parent_id):
    runs = client.search_runs(["0"], f"tags.mlflow.parentRunId = '{parent_id}'")
    return {run.data.params["model"]: run for run in runs}


@pytest.fixture(scope="module")
def job(real_data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("train") / "my work"
    directory.mkdir()
    return TrainingJob(directory, real_data / "rems" / "nightly_peak.csv")


@pytest.mark.parametrize(
    "text", ["log climatology", "CRPS", "Regressor weight", "non-solar features", "mars-rh-vsn@champion"]
)
def test_train_prints_the_comparison_and_the_registration(job, text):
    assert text in job.output


def test_train_logs_the_comparison_to_the_parent_run(job):
    comparison = job.read_table(job.parent, "comparison.csv").set_index("model")
    assert list(comparison.index) == [*REGRESSORS, "vsn, solar features only", "log climatology"]
    assert job.parent.info.run_name == "train best on my table.csv"
    expected = {
        "vsn_test_crps": comparison.loc["vsn", "crps"],
        "baseline_test_mse": comparison.loc["log climatology", "mse"],
        "rows_left_out_empty_target": 116,
    }
    assert {name: job.parent.data.metrics[name] for name in expected} == pytest.approx(expected)


def test_train_description_leads_with_the_result(job):
    description = job.parent.data.tags["mlflow.note.content"]
    assert description.startswith("vsn predicts rh with a mean squared error (MSE) of ")


def test_train_logs_the_figures_as_png_and_pdf(job):
    paths = {file.path for file in job.client.list_artifacts(job.parent.info.run_id, "figures/vsn")}
    stems = ("fig5_scatter", "fig6_sols", "fig7a_weights")
    assert {f"figures/vsn/{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf")} < paths


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_train_child_metrics_are_those_of_the_logged_predictions(job, regressor):
    logged = job.read_table(job.children[regressor], "test_predictions.csv")
    scores = job.children[regressor].data.metrics
    expected_names = {f"{part}_{score}" for part in ("val", "test") for score in SCORES}
    assert expected_names | {"val_loss", "learner_share", "test_regressor_mse"} < set(scores)
    assert scores["test_mse"] == pytest.approx(metrics.mean_squared_error(logged["rh"], logged["prediction"]))
    assert scores["test_crps"] == pytest.approx(logged["crps"].mean())
    assert logged.columns.str.startswith("weight_").any() == (regressor == "vsn")


def test_train_registers_models_that_reproduce_the_test_predictions(job):
    run_process(sys.executable, "-c", RELOAD_SCRIPT, "my table.csv", *REGRESSORS, cwd=job.directory)
    for regressor, child in job.children.items():
        logged = job.read_table(child, "test_predictions.csv").filter(regex="^(sol|p.*|weight_.*)$")
        reloaded = pd.read_parquet(job.directory / f"{regressor}.parquet").dropna(subset="rh")
        np.testing.assert_allclose(reloaded[logged.columns].tail(len(logged)), logged, rtol=1e-4, atol=1e-4)


def test_train_labels_everything_from_the_default_data_as_simulated(store):
    run_id = marsrh.train(model="linear", recipe="paper").run_id
    for run in (store.get_run(run_id), find_children(store, run_id)["linear"]):
        assert "simulated" in run.info.run_name and run.data.tags["simulated"] == "true"
        assert run.inputs.dataset_inputs[0].dataset.name == "simulated"
    version = store.get_model_version_by_alias("mars-rh-linear", "champion")
    assert version.tags["simulated"] == "true" and "simulated" in version.description


def test_train_keeps_markup_in_names_as_text(store, small_table, tmp_path):
    name = "=$x^$ <b>[a](b)"
    path = tmp_path / "<i>$a_$.csv"
    small_table.rename(columns={"t": name}).to_csv(path, index=False)
    run_id = marsrh.train(data=path, model="linear", features=[name, "ls"]).run_id
    page = mlflow.artifacts.load_text(f"runs:/{run_id}/report.html")
    assert "&lt;b&gt;" in page and "<b>[" not in page and "<i>$" not in page


def test_train_fails_the_run_and_registers_nothing_if_a_model_diverges(store, small_table):
    with pytest.raises(marsrh.ConvergenceError, match="not finite"):
        marsrh.train(data=small_table, model="linear,mlp", learning_rate=1e30)
    (run,) = store.search_runs(["0"], "tags.stage = 'train'")
    assert run.info.status == "FAILED" and "not finite" in run.data.tags["mlflow.note.content"]
    assert not store.search_registered_models()


def test_train_on_a_short_table_is_a_failed_run_with_the_reason(store, small_table):
    with pytest.raises(marsrh.InputError, match="too few rows"):
        marsrh.train(data=small_table[:20], model="linear")
    (run,) = store.search_runs(["0"])
    assert run.info.status == "FAILED" and "too few rows" in run.data.tags["mlflow.note.content"]
