import mlflow
import pytest

from marsrh.evaluation.holdout import run_holdout
from marsrh.tracking.datasets import DatasetInfo
from marsrh.tracking.holdout import log_holdout_result, log_model_evaluation, register_models
from marsrh.tracking.runs import open_command_run


@pytest.fixture(scope="module")
def module_store(tmp_path_factory):
    """A client of a store in the working directory, shared by the tests of one module."""
    directory = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{directory / 'mlflow.db'}")
        mlflow.set_tracking_uri(uri)
        yield mlflow.MlflowClient()
        mlflow.set_tracking_uri(None)


@pytest.fixture(scope="module")
def train_and_register(module_store):
    def train_and_register(models, table, refit=False):
        """The tracking steps of `train` on a CleanTable, without its figures. Returns the parent run."""
        result = run_holdout({model.name: model for model in models}, table, refit=refit)
        with open_command_run("train", "marsrh train") as run:
            run.log_dataset(DatasetInfo.from_table(table), "training")
            children = {
                name: log_model_evaluation(run, item, {}) for name, item in result.evaluations.items()
            }
            run.describe(log_holdout_result(run, result, {}), register_models(run, result, children))
        return run

    return train_and_register
