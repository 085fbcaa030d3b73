import json
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import mlflow
import numpy as np
import pandas as pd
import pytest

import marsrh
from marsrh import InputError
from marsrh.sources.simulator import simulate
from marsrh.tracking.runs import open_command_run
from marsrh.tracking.trials import STUDY_FORMAT, TrackedStudy, load_best_hyperparameters, open_study
from marsrh.tuning.results import TrialResult

DEPTH_ONLY = {"eta": 0.3, "min_child_weight": 1, "subsample": 0.9}  # leaves three points of the default grid
OLD_POINT = {"eta": 0.05, "max_depth": 4, "min_child_weight": 7.0, "subsample": 0.8}


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tune")
    simulate(samples=2000).iloc[::4].to_parquet(directory / "table.parquet")
    (directory / "grid.yaml").write_text("eta: [0.05, 0.3]\nmax_depth: [2, 3, 4]\nsubsample: [0.5, 0.8]")
    return {"data": directory / "table.parquet", "model": "xgboost", "features": "ltst_cos,ltst_sin,ls"}


@pytest.fixture(scope="module")
def grid_options(options):
    """The options of a grid with 12 points."""
    return options | {"grid": options["data"].with_name("grid.yaml")}


@pytest.fixture(scope="module")
def expected_ranking(grid_options):
    directory = grid_options["data"].parent
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{directory / 'mlflow.db'}")
        return marsrh.tune(**grid_options, workers=1).table


def assert_same_ranking(actual, expected):
    pd.testing.assert_frame_equal(
        actual.drop(columns="seconds"), expected.drop(columns="seconds"), check_exact=True
    )


def list_trial_runs(client):
    return [run for run in client.search_runs(["0"]) if "trial" in run.data.tags]


def create_old_trial_run(client, study_format=1):
    """Create a trial of the study "old", with the tags of releases 0.1.0 and 0.2.0."""
    trial = {"model": "xgboost", "number": 0, "point": OLD_POINT, "mse": [1e-9] * 5, "seconds": 1.5}
    definition = {"format": study_format, "marsrh_version": "0.2.0", "identity": {"data": "abc"}}
    tags = {"study_key": "d6d13014ef18d450", "mlflow.parentRunId": "deleted", "trial_state": "complete"}
    client.create_run(
        "0", tags=tags | {"trial": json.dumps(trial), "study_definition": json.dumps(definition)}
    )


@contextmanager
def run_module(*arguments, **popen_options):
    with subprocess.Popen([sys.executable, "-m", *arguments], **popen_options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def run_tune_until(options, line_prefix):
    flags = [f"--{name}={value}" for name, value in options.items()]
    with run_module("marsrh", "tune", "--workers=1", *flags, stdout=subprocess.PIPE, text=True) as process:
        assert any(line.startswith(line_prefix) for line in process.stdout)
        yield process


def test_tune_logs_trials_ranking_and_winner(store, grid_options, expected_ranking):
    run_id, ranking = marsrh.tune(**grid_options, workers=3)
    assert_same_ranking(ranking, expected_ranking)
    trial_runs = list_trial_runs(store)
    assert [run.data.tags["mlflow.parentRunId"] for run in trial_runs] == [run_id] * 12
    for run in trial_runs:
        fold_scores = [run.data.metrics[f"fold_{fold}_mse"] for fold in range(1, 6)]
        assert run.data.metrics["cv_mse"] == pytest.approx(np.mean(fold_scores))
        assert run.data.tags["simulated"] == "true"
    best = min(trial_runs, key=lambda run: run.data.metrics["cv_mse"])
    parent = store.get_run(run_id)
    winner = json.loads(parent.data.tags["winners"])["xgboost"]
    assert best.data.params == {name: str(value) for name, value in winner.items()} | {"model": "xgboost"}
    assert parent.data.metrics["xgboost_cv_mse"] == best.data.metrics["cv_mse"]
    logged = pd.read_csv(store.download_artifacts(run_id, "ranking.csv"))
    assert logged["cv_mse"].is_monotonic_increasing
    assert logged["simulated"].all()
    importance = pd.read_csv(store.download_artifacts(run_id, "importance.csv"))
    assert set(importance["hyperparameter"]) == {"eta", "max_depth", "subsample"}


def test_train_uses_the_winner(store, options):
    tune_run_id, ranking = marsrh.tune(**options, **DEPTH_ONLY)
    run_id, _ = marsrh.train(**options, tuned=tune_run_id)
    [child] = store.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{run_id}'")
    assert (child.data.params["max_depth"], child.data.params["subsample"]) == (
        str(ranking["max_depth"][0]),
        "0.9",
    )
    assert store.get_run(run_id).data.tags["tuned_run"] == tune_run_id


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_tune_resumes_after_sigterm_and_sigkill(store, grid_options, expected_ranking):
    with run_tune_until(grid_options, "xgboost 2/") as process:
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130
    assert not store.search_runs(["0"], "status = 'RUNNING'")
    with run_tune_until(grid_options, "xgboost 7/") as process:
        process.kill()
    assert store.search_runs(["0"], "status = 'RUNNING'")

    run_id, ranking = marsrh.tune(**grid_options)
    assert_same_ranking(ranking, expected_ranking)
    assert [run.data.tags["mlflow.parentRunId"] for run in list_trial_runs(store)] == [run_id] * 12
    assert sorted(run.info.status for run in store.search_runs(["0"])) == ["FINISHED"] * 13 + ["KILLED"] * 2


def test_tune_finishes_a_partly_logged_trial_without_repeating_it(store, options, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(mlflow.MlflowClient, "set_terminated", lambda *_, **__: None)
        marsrh.tune(**options, **DEPTH_ONLY, timeout=1e-9)
    [partial_run] = list_trial_runs(store)
    assert partial_run.info.status == "RUNNING"
    marsrh.tune(**options, **DEPTH_ONLY)
    assert [run.info.status for run in list_trial_runs(store)] == ["FINISHED"] * 3
    assert len(store.get_metric_history(partial_run.info.run_id, "cv_mse")) == 1


@pytest.mark.parametrize("lost", ["journal", "run"])
def test_tune_restores_a_lost_journal_or_run_without_fitting(store, options, lost, monkeypatch):
    expected = marsrh.tune(**options, **DEPTH_ONLY).table
    if lost == "journal":
        shutil.rmtree("mlflow.db.studies")
    else:
        store.delete_run(list_trial_runs(store)[0].info.run_id)
    monkeypatch.delattr("marsrh.tuning.workers.score_fold")
    pd.testing.assert_frame_equal(marsrh.tune(**options, **DEPTH_ONLY).table, expected)
    assert len(list_trial_runs(store)) == 3


def test_tune_raises_if_a_named_study_has_other_data_or_another_space(store, options):
    named_options = options | DEPTH_ONLY | {"study": 'Gale\'s "50%" ../x'}
    run_id, _ = marsrh.tune(**named_options)
    changes = {"data": {"data": pd.read_parquet(options["data"]).iloc[5:]}, "space": {"eta": 0.2}}
    for aspect, change in changes.items():
        with pytest.raises(InputError, match=f"differs from this command in its {aspect}\\."):
            marsrh.tune(**named_options | change)
    assert [run.data.tags["mlflow.parentRunId"] for run in list_trial_runs(store)] == [run_id] * 3


def test_tune_raises_if_the_study_is_in_use(store, options):
    with open_command_run("tune", "first") as parent, open_study(parent, "busy", {}):
        with pytest.raises(InputError, match="another command is working on 'busy'"):
            marsrh.tune(**options, study="busy")
        assert store.get_run(parent.id).info.status == "RUNNING"


def test_log_trial_raises_after_another_machine_took_over(store):
    with open_command_run("tune", "first") as parent, open_study(parent, "shared", {}) as study:
        store.set_terminated(parent.id, "KILLED")
        with pytest.raises(InputError, match="taken over"):
            study.log_trial(TrialResult("mlp", 0, {}))


def test_tune_scores_the_points_of_an_older_release_again(store, grid_options, expected_ranking, caplog):
    create_old_trial_run(store)
    ranking = marsrh.tune(**grid_options, study="old", sampler="tpe", trials=1).table
    expected = expected_ranking.query("eta == 0.05 and max_depth == 4 and subsample == 0.8")
    assert ranking["cv_mse"].tolist() == expected["cv_mse"].tolist()
    assert "scored again" in caplog.text


def test_tune_raises_on_a_study_of_a_later_format(store, options):
    create_old_trial_run(store, STUDY_FORMAT + 1)
    with pytest.raises(InputError, match="later marsrh"):
        marsrh.tune(**options, study="old")


def test_tune_fails_only_the_trial_that_diverges(store, options, tmp_path):
    (tmp_path / "grid.yaml").write_text("learning_rate: [1e-2, 1e30]")
    mlp_options = options | {"model": "mlp", "max_epochs": 1, "mlp_dimension": 4, "grid": "grid.yaml"}
    run_id, ranking = marsrh.tune(**mlp_options)
    assert ranking["state"].tolist() == ["complete", "failed"]
    assert sorted(run.info.status for run in list_trial_runs(store)) == ["FAILED", "FINISHED"]
    winner = json.loads(store.get_run(run_id).data.tags["winners"])["mlp"]
    assert (winner["learning_rate"], winner["mlp_dimension"]) == (0.01, 4)
    with pytest.raises(InputError, match="no winner"):
        marsrh.tune(**mlp_options, learning_rate=1e30)


def test_tpe_resumes_to_more_trials_with_the_scores_of_the_grid(store, grid_options, expected_ranking):
    assert len(marsrh.tune(**grid_options, sampler="tpe", timeout=1e-9).table) == 1
    ranking = marsrh.tune(**grid_options, sampler="tpe", trials=8).table
    merged = ranking.merge(expected_ranking, on=["eta", "max_depth", "subsample"], validate="1:1")
    assert len(merged) == len(list_trial_runs(store)) == 8
    assert merged["fold_2_mse_x"].equals(merged["fold_2_mse_y"])


@pytest.mark.parametrize(
    ("job_change", "regressor", "message"),
    [
        ({"target": "ps"}, "xgboost", "target=RH"),
        ({"recipe": "best"}, "xgboost", "recipe=Paper"),
        ({"mission": "insight"}, "xgboost", "mission=curiosity"),
        ({}, "vsn", "xgboost"),
    ],
)
def test_load_best_hyperparameters_raises_for_another_job(store, job_change, regressor, message):
    run_id = store.create_run("0", tags={"stage": "tune", "winners": '{"xgboost": {"eta": 0.1}}'}).info.run_id
    store.log_param(run_id, "target", "RH")  # as `mlflow run` logs them, and without a mission as in 0.1.0
    store.log_param(run_id, "recipe", "Paper")
    store.set_terminated(run_id)
    job = {"target": "rh", "recipe": "paper", "mission": "curiosity"}
    with open_command_run("train", "train") as run:
        assert load_best_hyperparameters(run, run_id, job, ["xgboost"]) == {"xgboost": {"eta": 0.1}}
        with pytest.raises(InputError, match=f"searched for {message}"):
            load_best_hyperparameters(run, run_id, job | job_change, [regressor])


def test_tune_on_a_dask_cluster_that_loses_a_worker(
    store, grid_options, expected_ranking, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    (directory := tmp_path / "cluster").mkdir()
    scheduler_file = directory / "scheduler.json"
    flags = (
        "--host=127.0.0.1",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
        f"--scheduler-file={scheduler_file}",
    )
    worker = ("dask", "worker", *flags, "--nthreads=1", "--no-nanny", f"--local-directory={directory}")
    log_trial = TrackedStudy.log_trial

    def log_trial_and_kill_worker(study, result):
        log_trial(study, result)
        if result.number == 2:
            killed_worker.kill()

    with (
        run_module("dask", "scheduler", *flags, "--port=0", cwd=directory),
        run_module(*worker, "--name=killed", cwd=directory) as killed_worker,
        run_module(*worker, cwd=directory),
        distributed.Client(scheduler_file=str(scheduler_file), timeout=60, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=60)
        monkeypatch.setattr(TrackedStudy, "log_trial", log_trial_and_kill_worker)
        ranking = marsrh.tune(**grid_options, scheduler=client.scheduler.address).table
        assert killed_worker.poll() is not None
        imported = client.run(lambda: ("xgboost" in sys.modules, "mlflow" in sys.modules))
        assert list(imported.values()) == [(True, False)]
        monkeypatch.setattr("marsrh.tuning.workers.__version__", "0.0.0")
        with pytest.raises(InputError, match=r"need marsrh 0\.0\.0"):
            marsrh.tune(**grid_options, scheduler=client.scheduler.address)
    assert_same_ranking(ranking, expected_ranking)
    assert len(list_trial_runs(store)) == 12
