import shutil
from pathlib import Path

import mlflow
import pytest

import marsrh
from marsrh.tracking.database import overwrite_params
from marsrh.tracking.logged_model import log_model
from marsrh.tracking.registry import register_version, update_champion_aliases
from marsrh.tracking.runs import open_command_run
from marsrh.tracking.stored_models import load_stored_model


def test_overwrite_params_leaves_no_trace_in_the_file(module_store):
    run_id = module_store.create_run("0").info.run_id
    module_store.log_param(run_id, "rems", "https://me:s3cret@127.0.0.1/pds")
    overwrite_params(mlflow.get_tracking_uri(), run_id, {"rems": "https://127.0.0.1/pds"})
    assert module_store.get_run(run_id).data.params == {"rems": "https://127.0.0.1/pds"}
    assert not any(b"s3cret" in path.read_bytes() for path in Path().glob("mlflow.db*"))


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_update_artifact_locations_follows_a_moved_or_copied_store(
    small_table, tmp_path, monkeypatch, caplog, move
):
    model = marsrh.QuantileModel("linear", features=["t"]).fit(small_table)

    def register_in(directory):
        caplog.clear()
        monkeypatch.chdir(directory)
        mlflow.set_tracking_uri(f"sqlite:///{directory / 'mlflow.db'}")
        with open_command_run("train", "marsrh train") as run:
            version = register_version("moved", log_model(model, small_table, run), run.id, "A model.", {})
            if str(version.version) == "1":
                update_champion_aliases(version)
        return caplog.text

    previous_uri = mlflow.get_tracking_uri()
    old_directory = tmp_path / "old 100%"
    old_directory.mkdir()
    try:
        register_in(old_directory)
        old_files = set(old_directory.rglob("*"))
        move(old_directory, new_directory := tmp_path / "new's")
        assert f"now in {new_directory}" in register_in(new_directory)
        assert set(old_directory.rglob("*")) == (old_files if move is shutil.copytree else set())
        shutil.rmtree(old_directory, ignore_errors=True)
        assert "now in" not in register_in(new_directory)
        assert load_stored_model("models:/moved/1").model.features_ == ["t"]
        page = mlflow.MlflowClient().get_registered_model("moved").description
        assert f"sqlite:///{new_directory}/mlflow.db" in page
    finally:
        mlflow.set_tracking_uri(previous_uri)
