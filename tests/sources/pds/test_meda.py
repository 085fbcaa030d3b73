"""The MEDA reader, on the archive's real first rows of sol 300 and on synthetic files."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest

from marsrh.exceptions import InputError

FLAGS = "RSM_HEAD_OUTSIDE_TIRS_UPWARD_LOOKING_FOV,TIRS_GROUND_FOOTPRINT_NOT_IN_SHADOW,ROVER_STILL"
HEADERS = {
    "DER_RHS": "LOCAL_RELATIVE_HUMIDITY,LOCAL_RELATIVE_HUMIDITY_UNCERTAINTY,HUMIDITY_LOCAL_TEMP,"
    "HUMIDITY_LOCAL_TEMP_UNCERTAINTY,VOLUME_MIXING_RATIO,VOLUME_MIXING_RATIO_UNCERTAINTY",
    "DER_PS": "PRESSURE,PRESSURE_UNCERTAINTY,TRANSDUCER",
    "CAL_ATS": ",".join(f"ATS_LOCAL_TEMP{n}" for n in range(1, 6)),
    "CAL_TIRS": f"AIR_TEMP,GROUND_TEMP,GROUND_TEMP_UNCERTAINTY,{FLAGS}",
    "DER_ANCILLARY": "SOLAR_LONGITUDE_ANGLE,SOLAR_ZENITHAL_ANGLE,ROVER_POSITION_X,ROVER_POSITION_Y,"
    "ROVER_POSITION_Z,ROVER_VELOCITY,ROVER_PITCH,ROVER_YAW,ROVER_ROLL,MASTHEAD_AZIMUTH,MASTHEAD_ELEVATION",
}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "mars2020_meda"


@pytest.fixture
def write_product(root):
    def write_product(kind, rows, sol=300, version=1):
        """`rows` has the fields after the times, by the second of the sol."""
        level = "data_derived_env" if kind.startswith("DER") else "data_calibrated_env"
        directory = root / level / "sol_0000_0419" / f"sol_{sol:04d}"
        directory.mkdir(parents=True, exist_ok=True)
        lines = [f"SCLK,LMST,LTST,{HEADERS[kind]}"]
        for second, fields in rows.items():
            minutes, seconds = divmod(round(0.716 + second / 1.0274912517, 3), 60)
            lmst = f"{sol:05d}M{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
            lines.append(f"{693526530 + (sol - 300) * 88_775 + second},{lmst},{sol:04d} 00:31:49,{fields}")
        content = "".join(f"{line}\r\n" for line in lines).encode()
        path = directory / f"WE__{sol:04d}___________{kind:_<24}P{version:02d}.CSV"
        path.write_bytes(content)
        path.with_suffix(".xml").write_text(
            f'<File><file_size unit="byte">{len(content)}</file_size><records>{len(lines)}</records>'
            f"<md5_checksum>{hashlib.md5(content).hexdigest()}</md5_checksum></File>"
        )
        return path

    return write_product


def build_humidity_rows(seconds, rh=5.76):
    return dict.fromkeys(seconds, f"{rh},1,208.77,0.1,,")


@pytest.fixture
def sol_300(write_product):
    """A block at midnight and one at 02:00. The products differ in their starts, rates and gaps."""
    late = range(7400, 7700)
    write_product(
        "DER_PS",
        dict.fromkeys(range(5, 200), "633.03,3,1") | dict.fromkeys(late, "640,3,1") | {7: "999999999,,"},
    )
    write_product(
        "CAL_ATS",
        {s / 2: "203.3,210,202,220,220" for s in range(400)} | dict.fromkeys(late, "199,,201,220,220"),
    )
    write_product(
        "CAL_TIRS", dict.fromkeys(range(90), "208,202,1,0,,") | dict.fromkeys(late, "208,150,1,0,0,1")
    )
    write_product(
        "DER_ANCILLARY", {0: "1,2,3,4,4.5,0,0,0,0,0,0", 1: "1,2,3,4,5.5,0,0,0,0,0,0", 2: ",,,,,,,,,,"}
    )
    return write_product(
        "DER_RHS",
        build_humidity_rows(range(4))
        | build_humidity_rows(range(4, 300), 4)
        | build_humidity_rows(late, 1.5),
    )


def test_prepare_reads_real_meda_rows(prepare, real_data):
    (row,) = prepare(meda=real_data / "meda" / "sol300_first_rows").table.to_dict("records")
    expected = {"sol": 300, "lmst": 0.716 / 3600, "rh": 5.76, "hs_temp": 208.77, "obs_pressure": 633.03}
    expected |= {"obs_air_temp": 204.65, "obs_ground_temp": 202, "mission": "perseverance"}
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert np.isnan(row["rh_uncertainty"])


def test_prepare_reproduces_archive_values_from_real_meda_rows(prepare, real_data):
    (path,) = (real_data / "meda" / "sol300_first_rows").glob("*DER_RHS*")
    (row,) = prepare(meda=path).table.to_dict("records")
    assert row["vmr_ppm"] == pytest.approx(pd.read_csv(path)["VOLUME_MIXING_RATIO"].item(), rel=0.001)
    assert row["ls"] == pytest.approx(146.284, abs=0.003)  # from the sol's real label
    assert row["ltst"] == pytest.approx(31 / 60 + 49 / 3600, abs=6 / 3600)


def test_prepare_joins_meda_products_by_timestamp(prepare, root, sol_300):
    prepared = prepare(meda=root)
    first, second = prepared.table.to_dict("records")
    expected = {"sol": 300, "rh": 5.76, "hs_temp": 208.77, "obs_air_temp": 203.3, "obs_ground_temp": 202}
    expected |= {"obs_pressure": 633.03, "rover_height": 5.5, "mission": "perseverance", "mars_year": 36}
    assert {name: first[name] for name in expected} == pytest.approx(expected)
    assert first["vmr_ppm"] == pytest.approx(53.96, rel=0.005)  # by Murphy and Koop's formula
    assert (second["obs_air_temp"], second["obs_pressure"]) == (200, 640)
    assert np.isnan([second["obs_ground_temp"], second["vmr_ppm"]]).all()  # in shadow, and too dry


def test_prepare_records_meda_provenance(prepare, root, sol_300):
    prepared = prepare(meda=root)
    assert len(json.loads(prepared.provenance["meda_products"])) == 4
    assert "10.17189/1522849" in prepared.provenance["meda_credit"]


def test_prepare_reads_meda_mirror_like_local_files(prepare, root, sol_300, write_product, serve_directory):
    server = serve_directory(root)
    server.faults["DER_PS__________________P01.CSV"] += ["short", 503]
    pd.testing.assert_frame_equal(prepare(meda=server.url).table, prepare(meda=root).table, check_exact=True)


def test_prepare_downloads_only_new_meda_versions(prepare, root, sol_300, write_product, serve_directory):
    server = serve_directory(root)
    prepare(meda=server.url)
    server.requested_paths.clear()
    pd.testing.assert_frame_equal(prepare(meda=server.url).table, prepare(meda=root).table, check_exact=True)
    assert not any(path.endswith(".CSV") for path in server.requested_paths)
    write_product("DER_PS", {0: "650,3,1"}, version=2)
    assert prepare(meda=server.url).table.obs_pressure[0] == 650


def test_prepare_samples_each_five_minute_burst(prepare, root, write_product, caplog):
    write_product(
        "DER_RHS", {1000 + 300 * n + s: f"{10 * n + s},1,200,,," for n in range(3) for s in range(10)}
    )
    table = prepare(meda=root).table
    assert table.rh.tolist() == [1.5, 11.5, 21.5]
    assert table.obs_pressure.isna().all() and "lack one of DER_PS" in caplog.text


def test_prepare_drops_invalid_meda_readings_and_keeps_zeros(prepare, root, write_product):
    write_product("DER_RHS", build_humidity_rows([1000]), sol=51)
    rows = enumerate(["", 999999999, 9999999999, 8, 2680332, 10])
    write_product(
        "DER_RHS", {1000 + s: f"{rh},1,200,,," for s, rh in rows} | build_humidity_rows([50_000], 0)
    )
    prepared = prepare(meda=root)
    assert prepared.table[["sol", "rh"]].values.tolist() == [[300, 9], [300, 0]]
    assert (prepared.counts["rows_without_humidity"], prepared.counts["readings_flagged_bad"]) == (3, 2)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(b"\r\n", b"\n"),
        lambda text: b"\xef\xbb\xbf" + text.rstrip(),
        lambda t: t + b"\r\n",
    ],
)
def test_prepare_reads_resaved_meda_table(prepare, sol_300, resave):
    sol_300.write_bytes(resave(sol_300.read_bytes()))
    assert prepare(meda=sol_300).table[["rh", "obs_pressure"]].values.tolist() == [[5.76, 633.03], [1.5, 640]]


@pytest.mark.parametrize(
    ("damage", "has_label", "message"),
    [
        (lambda text: text[: text.rindex(b"\n", 0, -1) + 1], True, "its label says"),
        (lambda text: text.replace(b"5.76", b"7.56"), True, "MD5"),
        (lambda text: text[:-12], False, "truncated"),
        (lambda text: text.replace(b"HUMIDITY_LOCAL_TEMP,", b"TEMP,"), False, "HUMIDITY_LOCAL_TEMP"),
        (lambda text: text.replace(b"5.76", b"5.7b"), False, "5.7b"),
        (lambda text: text.replace(b"00300M", b"00310M"), False, "another sol"),
        (lambda text: text.replace(b"00300M", b""), False, "not an LMST"),
    ],
)
def test_prepare_raises_on_damaged_meda_table(prepare, root, sol_300, damage, has_label, message):
    sol_300.write_bytes(damage(sol_300.read_bytes()))
    if not has_label:
        sol_300.with_suffix(".xml").unlink()
    with pytest.raises(InputError, match=f"sol 300: {sol_300.name}: .*{message}"):
        prepare(meda=root)


def test_prepare_raises_on_other_instruments_directory(prepare, root, sol_300):
    with pytest.raises(InputError, match="has no REMS files"):
        prepare(root)


def test_prepare_raises_on_archive_of_other_mission(prepare, root, sol_300):
    with pytest.raises(InputError, match="sols of perseverance, not insight"):
        prepare(meda=root, mission="insight")
