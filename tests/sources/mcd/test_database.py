"""The full MCD, with a mock of fmcd whose outputs echo its arguments."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from marsrh.data.variables import VARIABLES
from marsrh.exceptions import InputError
from marsrh.sources.mcd.settings import REQUESTED_VARIABLES


@pytest.fixture
def database(tmp_path, monkeypatch):
    directory = tmp_path / "MCD_6.1"
    (directory / "data").mkdir(parents=True)
    calls = []

    def call_mcd(zkey, xz, lon, lat, hires, datekey, date, localtime, dset, scena, perturkey, seed, gw, keys):
        assert (zkey, xz, hires, datekey, perturkey, gw, list(keys)) == (3, 2, 1, 1, 1, 0, [1] * 100)
        calls.append((scena, date))
        error = 15 if dset != f"{directory}/data/" else 0 if scena == 1 or 24 <= scena <= 35 else 2
        main = np.float32([-999] * 5 if error else [lon, lat, date, localtime, scena])
        extvar = np.full(100, -999, np.float32) if error else np.arange(1, 101, dtype=np.float32)
        extvar[51] = -999 if localtime < 6 else extvar[51]
        return (*main, main, extvar, seed, error)

    monkeypatch.setitem(sys.modules, "fmcd", SimpleNamespace(mcd=SimpleNamespace(call_mcd=call_mcd)))
    return SimpleNamespace(directory=directory, calls=calls)


def test_prepare_names_mcd_outputs_at_ls_and_ltst(prepare, database, real_data):
    prepared = prepare(real_data / "rems" / "pds", mcd=database.directory)
    table = prepared.table
    numbers = {"tsurf": 14, "rmsw": 28, "fluxsurf_lw": 35, "surf_h2o_ice": 45, "vmr_h2o": 48, "Cp": 59}
    numbers |= {"pscaleheight": 63, "vmr_o3": 70, "col_co2": 74, "col_he": 83, "col_elec": 85}
    assert table.iloc[0][list(numbers)].to_dict() == numbers
    np.testing.assert_allclose(table[["t", "u"]], table[["ls", "ltst"]], rtol=1e-6)
    np.testing.assert_allclose(table[["p", "rho", "v"]], [[137.4417, -4.5895, 1]] * len(table), rtol=1e-6)
    assert table.zmax.isna().tolist() == (table.ltst < 6).tolist()
    assert "ADR0010" in prepared.provenance["mcd_positions"]


def test_requested_variables_are_registered():
    assert set(REQUESTED_VARIABLES) <= set(VARIABLES)


@pytest.mark.parametrize("remote", [False, True])
def test_prepare_evaluates_mcd_at_rover_position(prepare, database, volume, serve_directory, remote):
    volume.write_adr(18, north=0, west=0)
    volume.write_adr(19, north=-5927.47, west=0)  # a tenth of a degree
    volume.write_rmd(20, [(1000, 5)])
    volume.write_adr(21, north=-13160.62, west=3716.02)
    source = serve_directory(volume.root).url if remote else volume.root
    table = prepare(source, sols=(20, 22), every=24, mcd=database.directory).table
    assert table.rho.tolist() == pytest.approx([-4.6895] * 2 + [-4.8115] * 2, abs=1e-4)
    assert table.p.tolist() == pytest.approx([137.4417] * 2 + [137.3788] * 2, abs=1e-4)
    future = prepare(source, sols=(6000, 6000), every=24, mcd=database.directory).table
    assert future.rho.tolist() == pytest.approx([-4.8115], abs=1e-4)


def test_prepare_orders_mcd_calls_by_scenario_and_season(prepare, database):
    prepared = prepare(sols=(300, 1100), every=240, mcd=database.directory / "data", scenario="yearly")
    assert prepared.table.v.tolist() == [31] * 6 + [32] * 66 + [33] * 9
    assert database.calls == sorted(database.calls, key=lambda call: (-call[0], call[1]))
    assert "landing site" in prepared.provenance["mcd_place"]


def test_prepare_raises_on_missing_mcd_year(prepare, database):
    with pytest.raises(InputError, match=r"error 2 .*Sols 3025 to 3030 need .* year 36"):
        prepare(sols=(3020, 3030), every=24, mcd=database.directory, scenario="yearly")


def test_prepare_raises_on_missing_mcd_files(prepare, database, tmp_path):
    with pytest.raises(InputError, match="cannot open a data file"):
        prepare(sols=(1, 1), every=24, mcd=tmp_path)


@pytest.mark.parametrize(
    ("module", "message"), [(None, "PYTHONPATH"), (SimpleNamespace(call_mcd=0), "version 6")]
)
def test_prepare_raises_on_unusable_fmcd_before_download(
    prepare, volume, serve_directory, monkeypatch, module, message
):
    volume.write_rmd(20, [(1000, 5)])
    server = serve_directory(volume.root)
    monkeypatch.setitem(sys.modules, "fmcd", module)
    with pytest.raises(InputError, match=message):
        prepare(server.url, mcd=volume.root)
    assert not any(path.endswith(".TAB") for path in server.requested_paths)


def test_prepare_evaluates_mcd_at_other_missions_site(prepare, database):
    table = prepare(sols=(300, 300), every=24, mission="perseverance", mcd=database.directory).table
    assert table[["p", "rho", "t"]].values.tolist() == [pytest.approx([77.4509, 18.4446, 146.284], abs=0.003)]
