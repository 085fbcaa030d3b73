import json

import mlflow
import pandas as pd
import pytest

import marsrh
from marsrh import InputError
from marsrh.tracking.runs import Run

GRID_OPTIONS = {"sols": (1, 2), "every": "12h", "mission": "insight"}


def test_prepare_writes_the_output_before_any_upload(store, tmp_path, monkeypatch):
    def raise_connection_error(*_, **__):
        raise InputError("The server is gone.")

    for name in ("log_dataset", "open_artifact_directory"):
        monkeypatch.setattr(Run, name, raise_connection_error)
    with pytest.raises(InputError, match="gone"):
        marsrh.prepare(**GRID_OPTIONS, output=tmp_path / "grid.csv")
    assert pd.read_csv(tmp_path / "grid.csv")["mission"].tolist() == ["insight"] * 4


def test_prepare_logs_a_preview_a_description_and_the_provenance(store, real_data):
    climate = real_data / "mcd" / "gale_climatology.csv"
    run_id, table = marsrh.prepare(rems=real_data / "rems" / "pds", mcd=climate, output="table.nc")
    run = store.get_run(run_id)
    assert (table["sol"] == 9).sum() == 12
    assert marsrh.read_table("table.nc")["rh"].tolist() == pytest.approx(table["rh"].tolist())
    assert pd.read_csv(store.download_artifacts(run_id, "table.csv")).shape == table.shape
    assert run.data.tags["mlflow.note.content"].startswith(f"{len(table)} rows on sols ")
    provenance = json.loads(mlflow.artifacts.load_text(f"runs:/{run_id}/provenance.json"))
    assert "gale_climatology" in str(provenance)
    assert provenance["data_digest"] == run.data.tags["data_digest"]


def test_prepare_failure_has_the_reason_in_its_run(store, real_data):
    with pytest.raises(InputError) as error:
        marsrh.prepare(rems=real_data / "rems" / "pds", sols=(5000, 5100))
    [run] = store.search_runs(["0"])
    assert run.info.status == "FAILED"
    assert str(error.value)[-25:] in run.data.tags["mlflow.note.content"]


@pytest.mark.parametrize("options", [{"sols": "20-10"}, {"every": "1d"}, {"sols": "1-99999"}])
def test_prepare_raises_with_the_name_of_the_invalid_option(store, options):
    with pytest.raises(InputError, match=next(iter(options))):
        marsrh.prepare(**GRID_OPTIONS | options)


def test_prepare_run_is_the_data_of_other_commands(store, real_data):
    nightly = pd.read_csv(real_data / "rems" / "nightly_peak.csv")[["sol", "rh"]].head(300)
    run_id, _ = marsrh.prepare(rems=nightly, mcd=real_data / "mcd" / "gale_climatology.csv")
    training_run_id, _ = marsrh.train(f"runs:/{run_id}", model="linear")
    assert "gale_climatology" in mlflow.artifacts.load_text(f"runs:/{training_run_id}/report.html")
    with pytest.raises(InputError, match="is not a `prepare` run"):
        marsrh.select(f"runs:/{training_run_id}")
