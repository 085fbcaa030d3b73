import mlflow
import pytest

from marsrh.exceptions import TrackingError
from marsrh.tracking.store import connect_to_store


@pytest.mark.parametrize("prefix", ["http://me:s3/cr3t", "http://me:12#cr3t", "postgresql://me:s3@cr3t"])
def test_connect_to_store_raises_on_an_unencoded_password_without_showing_it(monkeypatch, prefix):
    monkeypatch.setattr(mlflow, "get_tracking_uri", lambda: f"{prefix}@127.0.0.1:1")
    expected = r"://127\.0\.0\.1:1: in a password, write / as %2F"
    with pytest.raises(TrackingError, match=expected) as caught, connect_to_store():
        pass
    assert "cr3t" not in str(caught.value)
