import socket
import sys

import pytest

from marsrh import InputError
from marsrh.models.quantile import QuantileModel
from marsrh.tuning import workers
from marsrh.tuning.workers import open_cluster_workers, open_local_workers


def test_submit_folds_fits_one_member_with_the_point(monkeypatch):
    monkeypatch.setattr(workers, "score_fold", lambda data, model, fold: (fold, model.hyperparameters))
    with open_local_workers(None, 1) as pool:
        futures = pool.submit_folds(QuantileModel("mlp"), {"dropout": 0.1, "members": 4}, range(3, 4))
        assert [future.result() for future in futures] == [(3, {"dropout": 0.1, "members": 1})]


def test_open_cluster_workers_names_the_extra_without_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"marsrh\[dask\]"), open_cluster_workers(None, "unused"):
        pass


def test_open_cluster_workers_raises_if_the_scheduler_does_not_answer(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "CONNECTION_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"
        with (
            pytest.raises(InputError, match="no Dask scheduler answers"),
            open_cluster_workers(None, address),
        ):
            pass
