import binascii
import csv
import json
import random

import pandas as pd
import pytest

from marsrh.exceptions import InputError

LAST_SECOND = 88_774


def build_readings(start, *values):
    return [(start + second, value) for second, value in enumerate(values)]


def compute_reference_samples(readings):
    """Average the bursts among (time, rh) readings, one reading at a time."""
    bursts = []
    last = None
    for time, rh in readings:
        if last is None or time - last >= 300:
            bursts.append((time, []))
        if time - bursts[-1][0] < 4:
            bursts[-1][1].append(rh)
        last = time
    return [sum(values) / len(values) for _, values in bursts]


def test_prepare_reproduces_published_rems_samples(prepare, real_data):
    table = prepare(real_data / "rems" / "pds").table
    first, ninth = table[table.sol == 1], table[table.sol == 9]
    assert first.rh.tolist() == [0, 0]
    assert first.lmst.tolist() == pytest.approx([13 + 16 / 60, 13 + 32 / 60], abs=1 / 60)
    assert len(ninth) == 12
    assert ninth.rh.iloc[-1] == pytest.approx(11.4125)
    assert ninth.lmst.iloc[-1] == pytest.approx(23 + 38 / 3600, abs=1 / 3600)
    assert list(table.columns[:4]) == ["sol", "lmst", "rh", "rh_uncertainty"]


def test_prepare_matches_reference_reduction_of_real_files(prepare, real_data):
    paths = sorted((real_data / "rems" / "pds").rglob("*RMD*.TAB"))
    rows = [row for path in paths for row in csv.reader(path.read_text().splitlines())]
    readings = [(int(row[0]), float(row[30])) for row in rows if row[30].strip() != "UNK"]
    prepared = prepare(real_data / "rems" / "pds")
    assert prepared.table.rh.tolist() == pytest.approx(compute_reference_samples(readings))
    assert prepared.counts["rows_read"] == len(rows)
    assert prepared.counts["rows_without_humidity"] == len(rows) - len(readings)
    assert prepared.counts["sols_absent"] == 7


def test_prepare_records_product_checksums(prepare, pds_directory):
    paths = sorted(pds_directory.rglob("*RMD*.TAB"))
    prepared = prepare(pds_directory)
    products = json.loads(prepared.provenance["rems_products"])
    assert [(product["file"], int(product["crc32"], 16)) for product in products] == [
        (path.name, binascii.crc32(path.read_bytes())) for path in paths
    ]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: text.replace(b"\r\n", b"\n"),
        lambda text: text.replace(b"\r\n", b" \n", 2).replace(b"\r\n", b"\r", 1),
        lambda text: text.rstrip(),
        lambda text: text + b"\r\n" * 300,
        lambda text: b"\xef\xbb\xbf" + text,
    ],
    ids=["unchanged", "LF", "mixed and padded", "no last line end", "empty lines", "byte-order mark"],
)
def test_prepare_reads_single_table_with_any_line_endings(prepare, real_data, tmp_path, resave):
    path = tmp_path / "rows.tab"
    path.write_bytes(resave((real_data / "rems" / "sol4843_first_rows.TAB").read_bytes()))
    prepared = prepare(path)
    assert prepared.table[["sol", "rh", "rh_uncertainty"]].values.tolist() == [
        [4843, pytest.approx(7.5675), 10]
    ]
    assert prepared.counts["rows_read"] == 6


def test_prepare_counts_readings_by_outcome(prepare, volume):
    readings = [
        (1000, "UNK"),
        (1001, 10),
        (1001, 10),
        (1002, 99, "001"),
        (1003, "-999.00"),
        (1004, 20),
        (1005, 50),
    ]
    volume.write_rmd(20, [*readings, (1304, 60), (1604, 5, "000"), (1700, "NULL")])
    prepared = prepare(volume.root)
    assert prepared.table.rh.tolist() == [15]
    expected = {
        "rows_read": 10,
        "rows_without_humidity": 3,
        "readings_repeated": 1,
        "readings_flagged_bad": 2,
        "readings_self_heated": 2,
        "readings_used": 2,
    }
    assert {name: prepared.counts[name] for name in expected} == expected


def test_prepare_detects_idle_periods_in_interval_mode(prepare, volume):
    volume.write_rmd(800, [(1000 + s, 30 + s % 310 if s % 310 < 10 else "UNK") for s in range(700)])
    assert prepare(volume.root).table.rh.tolist() == [31.5] * 3


@pytest.mark.parametrize(("sols", "expected"), [((20, 22), [2.5, 7]), ((20, 20), [2.5]), ((21, 22), [7])])
def test_prepare_joins_bursts_across_midnight(prepare, volume, sols, expected):
    volume.write_rmd(20, build_readings(LAST_SECOND - 1, 1, 2))
    volume.write_rmd(21, [*build_readings(0, 3, 4, 5, 6), *build_readings(LAST_SECOND - 100, 7, 7, 7, 7, 8)])
    volume.write_rmd(22, build_readings(100, 9, 9, 9, 9))
    assert prepare(volume.root, sols=sols).table.rh.tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_prepare_matches_reference_for_any_sol_range(prepare, volume, seed):
    generator = random.Random(seed)
    readings = []
    time = 0
    while time < 4 * 88_775:
        readings.append((time, generator.randrange(10_000) / 100))
        time += generator.choice([1, 1, 1, 2, 3, 17, 299, 300, 301])
    for sol in range(4):
        volume.write_rmd(20 + sol, [(time % 88_775, rh) for time, rh in readings if time // 88_775 == sol])
    complete = prepare(volume.root).table
    assert complete.rh.tolist() == pytest.approx(compute_reference_samples(readings))
    parts = [prepare(volume.root, sols=(sol, sol)).table for sol in range(20, 24)]
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), complete)


def test_prepare_reads_newest_version_at_any_depth(prepare, volume):
    volume.write_rmd(20, build_readings(1000, 9), version="9")
    newest = volume.write_rmd(20, build_readings(1000, 10), version="A")
    for path in (newest, newest.with_suffix(".LBL")):
        path.rename(volume.root / path.name.lower())
    prepared = prepare(volume.root)
    assert prepared.table.rh.tolist() == [10]
    assert prepared.provenance["rems_versions"] == "A"


def test_prepare_skips_sol_without_humidity(prepare, volume):
    volume.write_rmd(20, build_readings(1000, "UNK"))
    volume.write_rmd(21, [])
    volume.write_rmd(22, build_readings(1000, 5))
    assert prepare(volume.root).table.sol.tolist() == [22]


def test_prepare_raises_on_range_without_humidity(prepare, volume):
    volume.write_rmd(20, build_readings(1000, "UNK"))
    volume.write_rmd(21, [])
    with pytest.raises(InputError, match="no humidity sample in sols 20-21"):
        prepare(volume.root, sols=(20, 21))


def test_prepare_warns_on_renamed_table(prepare, volume, caplog):
    volume.write_rmd(20, build_readings(1000, 5))
    path = volume.write_rmd(21, build_readings(1000, 5))
    path.with_suffix(".LBL").unlink()
    path.rename(path.with_suffix(".TAB.gz"))
    assert prepare(volume.root).table.sol.tolist() == [20]
    assert f"{path.name}.gz" in caplog.text


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:744], "2 rows, and its label says 3"),
        (lambda text: text[:-30], "row 3 has 344 bytes"),
        (lambda text: b"", "0 rows"),
        (lambda text: text[:400] + text[402:700] + b"  " + text[700:], "row 2 does not have the layout"),
        (lambda text: b"<html>\n" + text, "not an RMD table"),
        (lambda text: text.replace(b"  12.00", b"  12.0O"), "neither a number nor missing"),
        (lambda text: text.replace(b"00020M", b"00030M"), "another sol"),
        (lambda text: text[:744] + b" 9" + text[746:], "which is not one sol"),
    ],
)
def test_prepare_raises_on_damaged_rems_table(prepare, volume, damage, message):
    path = volume.write_rmd(20, build_readings(1000, 11, 12, 13))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"sol 20: {path.name}: .*{message}"):
        prepare(volume.root)
