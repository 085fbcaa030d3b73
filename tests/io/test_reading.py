import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from marsrh import InputError, read_table, validate_table
from marsrh.data.cleaning import clean_table
from marsrh.io import limits
from marsrh.io.reading import read_cells

CSV = "sol,lmst,rh,ps\n10,1.5,3.25,760.125\n10,5,,761\n11,0,104,762.5\n"
EXPECTED = pd.DataFrame(
    {"sol": [10, 10, 11], "lmst": [1.5, 5, 0], "rh": [3.25, np.nan, 104], "ps": [760.125, 761, 762.5]}
)


@pytest.fixture
def save_file(tmp_path):
    def write_content(content, name="my.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_content


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def assert_reads_expected(path):
    pd.testing.assert_frame_equal(read_table(path), EXPECTED, check_exact=True)
    pd.testing.assert_frame_equal(
        validate_table(read_cells(path).cells).reset_index(drop=True), EXPECTED, check_exact=True
    )


DIALECTS = {
    "clean": CSV,
    "semicolons": CSV.replace(",", ";").replace(".", ","),
    "tabs": CSV.replace(",", "\t"),
    "padded": CSV.replace(",", " , "),
    "bom and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "utf-16": CSV.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": f"Humidité à 25°C\n{CSV}".encode("cp1252"),
    "aligned": "Humidity by sol and lmst at Gale crater\n " + CSV.replace(",,", ",NA,").replace(",", "   "),
    "savetxt": "# " + CSV.replace(",,", ",nan,").replace(",", " "),
    "units": CSV.replace("ps\n", "ps\nsol,h,1,kg m-1 s-2\n"),
    "units in the header": CSV.replace("sol,lmst,rh", "Sol number,LMST (h),RH [%]"),
    "sols with a prefix": CSV.replace("\n1", "\nSol 1"),
    "cr": CSV.replace("\n", "\r"),
    "blank lines": CSV.replace("\n", "\r\r\n") + ",,,\n  \n",
    "no last newline": CSV.strip(),
    "upper case": CSV.upper(),
    "titles": 'sep=,\n"Gale, 5" of dust, by sol, by hour, by me\n# sol, lmst, rh, ps\n\n' + CSV,
    "header as comment": "# " + CSV,
    "comment below": CSV.replace("\n11", "\n# gap\n11"),
    "row of dashes": CSV.replace("ps\n", "ps\n-,-,-,-\n"),
    "index": EXPECTED.to_csv(),
    "quoted": EXPECTED.to_csv(index=False, quoting=1, decimal=","),
    "trailing commas": CSV.replace("\n", ",,\n"),
    "trailing comma in rows": CSV.replace("\n", ",\n").replace("ps,", "ps"),
    **{word: CSV.replace(",,", f",{word},") for word in ("UNK", " NULL", "-999", "NaN", "#N/A")},
    **{word: CSV.replace(",,", f",{word},") for word in ("-99", "9999", "9.969209968e36", "no reading")},
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_read_table_accepts_text_dialects(save_file, dialect):
    assert_reads_expected(save_file(DIALECTS[dialect]))


@pytest.mark.parametrize(
    "frame", [EXPECTED, EXPECTED.set_index("sol"), EXPECTED.set_axis([5, 1, 2]), EXPECTED.convert_dtypes()]
)
def test_read_table_accepts_parquet(tmp_path, frame):
    frame.to_parquet(tmp_path / "my.parquet")
    assert_reads_expected(tmp_path / "my.parquet")


def test_read_table_accepts_formatted_workbook(tmp_path):
    rows = [
        ["Gale"],
        [],
        [None, "Sol", "LMST", "RH", "ps"],
        [None, 10, datetime.time(1, 30), 0.0325, "760,125"],
        [None, "10", "05:00", "UNK", 761],
        [],
        [None, 10, datetime.timedelta(hours=24), 1.04, "762,5"],
    ]
    path = save_workbook(tmp_path / "my.xlsx", notes=[["sol", "the day"], ["rh", "humidity"]], data=rows)
    book = openpyxl.load_workbook(path)
    book["data"]["D4"].number_format = book["data"]["D7"].number_format = "0.00%"
    book["data"]["E5"].number_format = '0"%"'
    book.save(path)
    assert_reads_expected(path)
    assert read_cells(path).empty_row_count == 1


def test_read_table_locates_error_in_workbook(tmp_path):
    rows = [["Gale"], ["sol", "t"], [1, 2], [], [2, "cold"], [3, 4]]
    with pytest.raises(InputError, match="column 't', row 5: 'cold'"):
        read_table(save_workbook(tmp_path / "my.xlsx", data=rows))
    with pytest.raises(InputError, match="several sheets: 'first', 'second'"):
        read_table(save_workbook(tmp_path / "my.xlsx", first=rows, second=rows))


def test_read_cells_numbers_rows_as_in_file(save_file):
    lines = ["Title", "", "sol,rh,t", *(f"{n},1,2" for n in range(500)), "", "# pause", ",,", "500,1,2"]
    with pytest.raises(InputError, match=r"my\.csv, column 't', row 508: 'cold' is not a number"):
        read_table(save_file("\n".join([*lines, "501,1,cold"])))
    file = read_cells(save_file("\n".join([*lines, "7,2,2"])))
    assert file.empty_row_count == 2
    with pytest.raises(InputError, match="row 508 repeats the time of row 11"):
        clean_table(file.cells[3:])


def test_read_cells_keeps_cells_as_typed(save_file):
    cells = read_cells(
        save_file('Sol ,id,day,x,note\n1,007,01/02/2020,1.50,"a, ""b""\nc"\n\n2,NA,,-999,\n')
    ).cells
    assert list(cells) == ["Sol ", "id", "day", "x", "note"]
    assert cells.to_numpy().tolist() == [
        ["1", "007", "01/02/2020", "1.50", 'a, "b"\nc'],
        ["2", "NA", "", "-999", ""],
    ]
    assert validate_table(cells).index.equals(cells.index)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "my.csv", "is empty"),
        (b"sol,note\n2,\x81\n", "my.csv", "not text in a known encoding"),
        (CSV + "12,3", "my.csv", "row 5: '12,3' has 2 cells, and the header has 4"),
        ('sol,note\n1,a\n2,"b\n3,c\n4,d\n', "my.csv", "column 'note', row 3: a quotation mark is not closed"),
        (CSV.replace("ps", "rh"), "my.csv", "2 columns named 'rh'"),
        (CSV.replace("761", "inf"), "my.csv", "column 'ps', row 3: 'inf' is not a finite"),
        (",day,rh\n1,1,1\n", "my.csv", "has no time.*'day', 'rh'"),
        (
            "sol,lmst\n" + "".join(f"{n // 24},{n % 24 / 24}\n" for n in range(48)),
            "my.csv",
            "fractions of a sol",
        ),
        (CSV, "my.xlsx", "cannot be read as xlsx"),
        (CSV, "my.parquet", "cannot be read as Parquet"),
        (CSV, "my.nc", "cannot be read as NetCDF"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99), "my.xls", "not text in a known encoding"),
        (CSV.partition("\n")[2], "my.csv", "has no header row"),
        ("10 1.5 3.25\n11 1.5 3.25\n", "my.dat", "has no header row"),
        ("2016-03-01T05:00;L1;3,5\n2016-03-01T06:00;L1;3,6\n", "my.csv", "has no header row"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_read_table_raises_on_invalid_file(save_file, content, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_table(save_file(content, name))


def test_read_table_raises_on_missing_file(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")


def test_read_table_accepts_header_without_rows(save_file):
    for text in ("sol,lmst,rh,ps", "sol,lmst,rh,ps\n"):
        pd.testing.assert_frame_equal(read_table(save_file(text)), EXPECTED[:0])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize(("quantity", "limit"), [("rows", 2), ("columns", 3), ("cells", 11), ("bytes", 20)])
def test_read_table_enforces_size_limits(tmp_path, monkeypatch, suffix, quantity, limit):
    path = tmp_path / f"my.{suffix}"
    getattr(EXPECTED, f"to_{suffix}".replace("xlsx", "excel"))(path, index=False)
    monkeypatch.setitem(limits.SIZE_LIMITS, quantity, limit)
    with pytest.raises(InputError, match=f"more than {limit} {quantity}"):
        read_table(path)


def test_read_table_checks_row_limit_before_parsing(save_file):
    with pytest.raises(InputError, match="more than 5,000,000 rows"):
        read_table(save_file("sol,rh\nbroken\n" + "1,1\n" * 5_000_000))
    limits.validate_shape("", 1_000_000, 200)


@pytest.mark.parametrize("name", ["hourly.csv", "nightly_peak.csv"])
def test_read_table_matches_pandas_and_is_writable(real_data, name):
    table = read_table(real_data / "rems" / name)
    expected = pd.read_csv(real_data / "rems" / name)
    table.iloc[0] = expected.iloc[0] = 1
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-15, atol=0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "note", ["25°C", "°C", "±x", "25€ m", "é", "µm ± 2", "Größe", "“ok” \N{EN DASH} €", "°°°"]
)
@pytest.mark.parametrize("rows", [0, 270_000])
def test_read_cells_detects_encoding_from_any_row(save_file, encoding, note, rows):
    text = "sol,note\n" + "1,a\n" * rows + f"2,{note}\n"
    assert read_cells(save_file(text.encode(encoding))).cells["note"].iloc[-1] == note


@pytest.mark.parametrize("name", ["cp1252.csv", "utf16.txt", "space.txt", "units.csv"])
def test_read_table_reads_dialect_cases_alike(cases, name):
    expected = pd.read_csv(cases / "cp1252.csv", encoding="cp1252")
    pd.testing.assert_frame_equal(read_table(cases / name), expected, check_dtype=False)


def test_read_table_names_missing_value_codes_and_phrases(cases, caplog):
    assert read_table(cases / "other_fill_values.csv")[["rh", "t"]].count().tolist() == [
        0,
        1,
    ]
    assert "column 't' has '-999.9'" in caplog.text
    path = cases / "phrase_for_missing.csv"
    expected = pd.read_csv(path, na_values="no reading today")
    pd.testing.assert_frame_equal(read_table(path), expected)
    assert "column 'rh' has 'no reading today'" in caplog.text


def test_read_table_keeps_plausible_value_that_resembles_code(save_file):
    table = read_table(save_file("sol,celsius,id\n1,-99,9998\n2,-90,9999\n3,-20,10000\n"))
    assert table.notna().all(axis=None)


def test_read_table_recognizes_time_column_names(cases, save_file):
    assert read_table(cases / "time_column_named_time.csv")["utc"][1] == pd.Timestamp("2016-03-01 05:00")
    assert read_table(cases / "time_under_other_name_with_prefix.csv")["sol"][:2].tolist() == [20, 28]
    assert read_table(cases / "header_lmst_with_unit.csv")["lmst"].tolist() == [4, 16]
    assert list(read_table(save_file("sol,date\n1,2012-08-07\n"))) == ["sol", "date"]
    for text in ("Date,Time\n2016-03-01,05:00\n", "Time (EST),rh\n2016-03-01 05:00,1\n"):
        with pytest.raises(InputError, match="has no time"):
            read_table(save_file(text))


@pytest.mark.parametrize(
    ("name", "command"), [("rems/sol4843_first_rows.TAB", "--rems"), ("mcd/web_reply_v5.txt", "--mcd")]
)
def test_read_table_refers_source_file_to_prepare(real_data, name, command):
    with pytest.raises(InputError, match=f"not a table.*marsrh prepare {command}"):
        read_table(real_data / name)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_read_cells_detects_encoding_of_long_non_ascii_file(save_file, encoding):
    cells = read_cells(save_file(("sol,note\n" + "1,é €5°C\n" * 700_000).encode(encoding))).cells
    assert (len(cells), cells["note"].unique().tolist()) == (700_000, ["é €5°C"])


@pytest.mark.parametrize("name", ["my.dat", "my.TAB", "my.asc", "my"])
def test_read_table_accepts_text_with_any_extension(save_file, name):
    assert_reads_expected(save_file(DIALECTS["aligned"], name))


def test_read_table_accepts_stray_nul_in_text(save_file):
    assert read_table(save_file("sol,rh,note\n1,2.5,a\0b\n2,3,c\n"))["rh"].tolist() == [2.5, 3]


def test_read_table_raises_on_missing_header_case(cases):
    with pytest.raises(InputError, match="has no header row"):
        read_table(cases / "no_header_row.csv")
