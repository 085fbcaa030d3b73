"""The variables that REMS measures in addition to the humidity."""

import numpy as np
import pandas as pd
import pytest

FIELDS = {"obs_ground_temp": (7, 10), "obs_air_temp": (15, 16), "obs_pressure": (37, 39)}  # and their flags


@pytest.fixture
def raw_rows(real_data):
    paths = sorted((real_data / "rems" / "pds").rglob("*RMD00[01][09]*.TAB"))
    rows = pd.concat(
        pd.read_csv(p, header=None, skipinitialspace=True, na_values="UNK", dtype={10: str}) for p in paths
    )
    return rows.assign(sol=rows[1].str[:5].astype(int), hour=rows[1].str[6:8].astype(int))


def test_prepare_reproduces_archive_mixing_ratios(prepare, real_data, raw_rows):
    table = prepare(real_data / "rems" / "pds", sols=(9, 10)).table
    table = table.set_index(["sol", table.lmst.astype(int)])
    first = (
        raw_rows.dropna(subset=30).groupby(["sol", "hour"]).head(4).groupby(["sol", "hour"])[[31, 33]].mean()
    )
    night = table.dropna(subset="vmr_ppm")
    assert len(night) == 15 and (night.rh >= 5).all() and (table.rh.drop(night.index) < 5).all()
    np.testing.assert_allclose(night.vmr_ppm, first.loc[night.index, 33], rtol=0.01)
    np.testing.assert_allclose(night.hs_temp, first.loc[night.index, 31])


def test_prepare_averages_valid_ground_temperatures(prepare, real_data, raw_rows):
    table = prepare(real_data / "rems" / "pds", sols=(10, 10)).table
    table = table.set_index(table.lmst.astype(int))
    blocks = raw_rows[(raw_rows.sol == 10) & (raw_rows[10].str.strip() == "1111")].groupby("hour")[7].mean()
    np.testing.assert_allclose(table.obs_ground_temp[:6], blocks[:6], atol=1e-3)
    assert table.obs_ground_temp[5] == pytest.approx(190.6, abs=0.15)
    assert table.loc[6:9, ["obs_ground_temp", "frost_margin"]].isna().all(axis=None)  # in the rover's shadow
    assert table.frost_margin.idxmin() == 5 and table.brine_possible.sum() == 0
    assert (table.rover_height == 0).all() and (table.mission == "curiosity").all()


def replace_fields(path, get_fields):
    """`get_fields` maps a row index to new texts by field index."""
    rows = [row.split(",") for row in path.read_text().splitlines()]
    for number, row in enumerate(rows):
        for field, text in get_fields(number).items():
            row[field] = f'"{text:>{len(row[field]) - 2}}"' if '"' in row[field] else f"{text:>7}"
    path.write_text("".join(",".join(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("name", "invalid_flags", "valid_flags"),
    [
        ("obs_ground_temp", ["0111", "1011", "1101", "1110"], ["1111", "XXXX", "UNK"]),
        ("obs_air_temp", ["110XX1111", "111XX1101", "111XX1110"], ["001000011", "XXXXXXXXX"]),
        ("obs_pressure", ["10", "00"], ["01", "11", "XX"]),
    ],
)
def test_prepare_applies_each_fields_flags(prepare, volume, name, invalid_flags, valid_flags):
    value, flag = FIELDS[name]
    flags = invalid_flags + valid_flags
    path = volume.write_rmd(20, [(1000 + second, 10) for second in range(300)])
    row_flags = [flags[number % len(flags)] for number in range(300)]
    replace_fields(
        path,
        lambda n: {
            flag: row_flags[n],
            value: "300.00" if row_flags[n] in invalid_flags else f"{210 + n / 100:.2f}",
        },
    )
    expected = np.mean([210 + n / 100 for n in range(300) if row_flags[n] in valid_flags])
    assert prepare(volume.root).table[name].tolist() == [pytest.approx(expected, abs=1e-3)]


def test_prepare_limits_window_radius_and_reading_count(prepare, volume):
    replace_fields(
        volume.write_rmd(20, [(1000 + s, 10) for s in range(3600)]),
        lambda n: {7: "190.00" if n < 330 else "230.00"},
    )
    replace_fields(volume.write_rmd(21, [(1000 + s, 10) for s in range(10)]), lambda n: {7: "170.00"})
    np.testing.assert_equal(prepare(volume.root).table.obs_ground_temp.tolist(), [190, np.nan])


@pytest.mark.parametrize("spelling", ["0.07", "-0.50", "100.01", "0012.30", "1.5E+01", "12.5", "7", "12.345"])
def test_prepare_parses_any_number_format(prepare, volume, spelling):
    volume.write_rmd(20, [(1000, spelling)])
    assert prepare(volume.root).table.rh.tolist() == [float(spelling)]


def test_prepare_takes_height_from_same_sol(prepare, volume):
    volume.write_rmd(20, [(1000, 5)])
    volume.write_rmd(21, [(1000, 5)])
    volume.write_adr(20, north=1, west=2)
    np.testing.assert_equal(prepare(volume.root).table.rover_height.tolist(), [10, np.nan])


def test_prepare_ignores_cache_of_older_format(prepare, volume, serve_directory, tmp_path):
    path = volume.write_rmd(20, [(1000, 5)])
    server = serve_directory(volume.root)
    prepare(server.url)
    (entry,) = (tmp_path / "cache").rglob("*.json")
    entry.write_text(
        f'{{"file": "{path.name}", "crc32": "0", "reduction": {{"readings": [[1, 20, 0.2, 9, 1, false]]}}}}'
    )
    entry.parents[1].rename(tmp_path / "cache" / "rems-1")  # as version 0.1.0 left it
    assert prepare(server.url).table[["rh", "hs_temp"]].values.tolist() == [[5, 206.63]]
