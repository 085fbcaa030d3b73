import hashlib
import json
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from email.utils import formatdate
from types import SimpleNamespace

import pandas as pd
import pytest

from marsrh.exceptions import DownloadError, InputError
from marsrh.sources import download, preparation

TABLE_9 = "RMD00090000000_______P9.TAB"
TABLE_10 = "RMD00100000000_______P9.TAB"
SCRIPT = "import sys, marsrh; marsrh.prepare_table(rems=sys.argv[1], cache=sys.argv[2])"


def pop_requested_sols(server):
    """Return the sols whose tables were requested since the last call."""
    sols = sorted(
        int(path[-24:-20]) for path in server.requested_paths if path.endswith(".TAB") and "RMD" in path
    )
    server.requested_paths.clear()
    return sols


def test_prepare_downloads_same_table_as_local_files_once(
    prepare, serve_directory, pds_directory, tmp_path, monkeypatch
):
    server = serve_directory(pds_directory)
    monkeypatch.setattr(preparation, "REMS", replace(preparation.REMS, url=server.url))
    local = prepare(pds_directory)
    for expected in ([1, 9, 10], []):
        remote = prepare("pds")
        assert pop_requested_sols(server) == expected
        pd.testing.assert_frame_equal(remote.table, local.table, check_exact=True)
        assert remote.counts == local.counts
        assert remote.provenance["rems_products"] == local.provenance["rems_products"]
    assert sum(path.stat().st_size for path in (tmp_path / "cache").rglob("*.json")) < 20_000


def test_prepare_recovers_from_transient_faults(prepare, serve_directory, pds_directory):
    server = serve_directory(pds_directory)
    server.faults[TABLE_9] += ["disconnect", 503, "drop", "short"]
    server.faults["RMD00100000000_______P9.LBL"] += [503, b"FILE_RECORDS = 102"]
    server.faults["SOL00010/"] += [b"<html><title>SOL00010</title>", b"<html>Down for maintenance</html>"]
    server.faults["DATA/"] += [429]
    pd.testing.assert_frame_equal(prepare(server.url).table, prepare(pds_directory).table)
    assert not any(server.faults.values())


def test_prepare_honours_retry_after(prepare, serve_directory, volume, monkeypatch):
    volume.write_rmd(20, [(1000, 5)])
    server = serve_directory(volume.root)
    delays = []
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=delays.append))
    server.faults[".TAB"] += [(429, "7"), (503, formatdate(time.time() + 100, usegmt=True)), (503, "soon")]
    server.faults[".TAB"] += [(429, "7200")]
    with pytest.raises(DownloadError, match="Retry-After of 120 minutes"):
        prepare(server.url)
    assert delays == [7, pytest.approx(95, abs=5), 4 * download.INITIAL_BACKOFF_SECONDS]
    assert prepare(server.url).table.rh.tolist() == [5]


def test_prepare_retries_after_read_timeout(prepare, serve_directory, volume, monkeypatch):
    volume.write_rmd(20, [(1000, 5)])
    server = serve_directory(volume.root)
    finished = threading.Event()
    server.faults[".TAB"] += [finished.wait]
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.5)
    try:
        assert prepare(server.url).table.rh.tolist() == [5]
    finally:
        finished.set()


@pytest.mark.parametrize(("fault", "message"), [("short", "its label says"), (503, "503"), (404, "404")])
def test_prepare_downloads_only_failed_sol_again(prepare, serve_directory, pds_directory, fault, message):
    server = serve_directory(pds_directory)
    server.faults[TABLE_9] += [fault] * download.MAX_ATTEMPTS
    with pytest.raises(DownloadError, match=rf"(?s)Could not read sol 9 \(.*{message}"):
        prepare(server.url)
    server.faults.clear()
    server.requested_paths.clear()
    pd.testing.assert_frame_equal(prepare(server.url).table, prepare(pds_directory).table)
    assert pop_requested_sols(server) == [9]


def test_prepare_resumes_after_process_is_killed(prepare, serve_directory, pds_directory, tmp_path):
    server = serve_directory(pds_directory)
    killed = threading.Event()
    cache = tmp_path / "cache"
    server.faults[TABLE_10] += [killed.wait]
    command = [sys.executable, "-c", SCRIPT, server.url, str(cache)]
    process = subprocess.Popen(command)
    try:
        while len(list(cache.rglob("RMD*.json"))) < 2 or server.faults[TABLE_10]:
            assert process.poll() is None
            time.sleep(0.01)
    finally:
        process.kill()
        process.wait()
        killed.set()
    server.requested_paths.clear()
    prepare(server.url)
    assert pop_requested_sols(server) == [10]
    pd.testing.assert_frame_equal(prepare(server.url).table, prepare(pds_directory).table)
    assert pop_requested_sols(server) == []


def test_prepare_exits_on_sigint_despite_unresponsive_server(serve_directory, pds_directory, tmp_path):
    server = serve_directory(pds_directory)
    finished = threading.Event()
    server.faults[TABLE_10] += [finished.wait]
    # A shell starts its background jobs with Ctrl-C ignored.
    script = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {SCRIPT}"
    process = subprocess.Popen([sys.executable, "-c", script, server.url, str(tmp_path)])
    try:
        while server.faults[TABLE_10]:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) == -signal.SIGINT
    finally:
        process.kill()
        finished.set()


def test_prepare_refreshes_new_and_damaged_cache_entries(prepare, serve_directory, volume, tmp_path):
    for sol in (20, 21, 22):
        volume.write_rmd(sol, [(1000, 5)])
    server = serve_directory(volume.root)
    prepare(server.url)
    server.requested_paths.clear()
    volume.write_rmd(21, [(1000, 6)], version="2")
    volume.write_rmd(23, [(1000, 7)])
    next((tmp_path / "cache").rglob("RMD00022.json")).write_text('{"file": ')
    assert prepare(server.url).table.rh.tolist() == [5, 6, 5, 7]
    assert pop_requested_sols(server) == [21, 22, 23]


def test_prepare_stops_after_consecutive_failures(prepare, serve_directory, volume):
    for sol in range(20, 120):
        volume.write_rmd(sol, [(1000, 5)])
    server = serve_directory(volume.root)
    server.faults[".LBL"] += [503] * 1000
    with pytest.raises(DownloadError, match=r"(?s)sol 20, 21, .*consecutive failures"):
        prepare(server.url)
    assert not any("SOL00119" in path for path in server.requested_paths)


def test_prepare_sends_credentials_from_netrc(
    prepare, serve_directory, volume, tmp_path, monkeypatch, caplog
):
    caplog.set_level("INFO")
    volume.write_rmd(20, [(1000, 5)])
    server = serve_directory(volume.root)
    server.faults[".TAB"] += ["disconnect"]
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login ada password sesame\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    provenance = prepare(server.url).provenance
    assert server.authorization == "Basic YWRhOnNlc2FtZQ=="
    cached = [(path, path.read_text()) for path in (tmp_path / "cache").rglob("*.json")]
    assert "sesame" not in f"{provenance} {caplog.text} {cached}"


@pytest.mark.parametrize("parameter", ["rems", "meda", "mcd"])
@pytest.mark.parametrize(
    "template",
    ["http://ada:sesame@{}", "http://ada:12/sesame@{}", "http://sesame@{}", "http://{}?token=sesame"],
)
def test_prepare_raises_on_credentials_in_url(prepare, serve_directory, tmp_path, parameter, template):
    server = serve_directory(tmp_path)
    with pytest.raises(InputError, match="netrc") as failure:
        prepare(sols=1, every="1h", **{parameter: template.format(server.url.removeprefix("http://"))})
    assert "sesame" not in repr(failure.value)
    assert not server.requested_paths


@pytest.mark.parametrize("url", ["ftp://127.0.0.1/", "http://", "http://127.0.0.1:port/"])
def test_validate_url_raises_on_invalid_url(url):
    with pytest.raises(InputError, match="not a valid http"):
        download.validate_url(url)


def test_prepare_reads_cache_of_version_0_2(prepare, serve_directory, volume, tmp_path):
    path = volume.write_rmd(20, [(1000, 5)])
    server = serve_directory(volume.root)
    directory = tmp_path / "cache" / "rems-3" / hashlib.sha256(server.url.encode()).hexdigest()[:16]
    directory.mkdir(parents=True)
    reading = [20, False, False, 399222968.0, 0.27, 9.0, 1.0, 200.0, 201.0, 202.0, 750.0]
    reduction = {"readings": [reading], "last_timestamp": 399222968.0, "counts": {"rows_read": 1}}
    entry = {"files": [path.name], "crc32": ["0"], "reduction": reduction}
    (directory / "RMD00020.json").write_text(json.dumps(entry))
    assert prepare(server.url).table[["rh", "hs_temp", "obs_pressure"]].values.tolist() == [[9, 200, 750]]
