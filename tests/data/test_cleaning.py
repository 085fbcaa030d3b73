import numpy as np
import pandas as pd
import pytest

from marsrh import InputError
from marsrh.data.cleaning import clean_table, concatenate_tables

TABLE = pd.DataFrame(
    {"sol": [11, 10, 10], "lmst": [0.0, 5, 1.5], "rh": [104, np.nan, 3.25], "t": [200.0, 400, 210]},
    list("abc"),
)
FILLED = pd.DataFrame(
    {
        "sol": range(4),
        "rh": [5, np.nan, 7, np.nan],
        "ps": 800.0,
        "rh_filled": [5.0, 6, 7, 8],
        "rh_model": 6.0,
        "rh_p2.5": 4.0,
        "is_filled": [False, True, False, True],
    }
)


def test_clean_table_sorts_rows_and_indexes_by_position():
    table = clean_table(TABLE)
    assert table.rows.index.tolist() == [2, 1, 0]
    assert table.time.tolist() == pytest.approx([10 + 1.5 / 24, 10 + 5 / 24, 11])


def test_clean_table_returns_clean_table_unchanged():
    table = clean_table(TABLE)
    assert clean_table(table) is table


def test_clean_table_raises_on_other_target():
    with pytest.raises(InputError, match="target='rh', not 't'"):
        clean_table(clean_table(TABLE), target="t")


def test_clean_table_does_not_modify_input():
    table = TABLE.sort_values(["sol", "lmst"])
    expected = table.copy()
    clean_table(table).mask_target(np.ones(3, bool))
    pd.testing.assert_frame_equal(table, expected)


def test_clean_table_derives_target():
    table = clean_table(TABLE.assign(rh=33.45, hs_temp=196.99), target="frost_point", columns=[])
    assert table.y == pytest.approx([190.308] * 3, abs=1e-3)


def test_clean_table_counts_exact_duplicate_once(cases):
    table = clean_table(pd.read_csv(cases / "identical_duplicate.csv"))
    assert len(table) == len(table.input) - 1


def test_clean_table_raises_on_conflicting_duplicate():
    with pytest.raises(
        InputError, match=r"my\.csv, columns 'sol' and 'lmst': row 4 repeats the time of row 2"
    ):
        clean_table(TABLE.iloc[[0, 1, 2, 1]].assign(rh=range(4)), source="my.csv")


def test_clean_table_raises_on_repeated_sol_without_lmst():
    with pytest.raises(InputError, match="need a column 'lmst'"):
        clean_table(TABLE.drop(columns="lmst"))


def test_join_input_restores_order_index_duplicates_and_invalid_cells():
    given = TABLE.iloc[[0, 1, 2, 1]]
    table = clean_table(given)
    joined = table.join_input(pd.DataFrame({"hour": table.rows["lmst"]}))
    pd.testing.assert_frame_equal(joined, given.assign(hour=given["lmst"]))


def test_join_input_raises_on_name_clash():
    table = clean_table(TABLE)
    with pytest.raises(InputError, match="already has the output columns 't'"):
        table.join_input(table.rows[["t"]])


def test_mask_target_leaves_original_unchanged():
    table = clean_table(TABLE)
    assert table.mask_target(np.array([True, False, False])).measured.y.tolist() == [104]
    assert table.measured.y.tolist() == [3.25, 104]


def test_concatenate_tables_keeps_given_order():
    table = clean_table(TABLE)
    assert concatenate_tables([table[2:], table[[0]]]).rows.index.tolist() == [0, 2]


def test_digest_ignores_row_order():
    assert clean_table(TABLE).digest == clean_table(TABLE[::-1]).digest


def test_require_target_raises_on_absent_column():
    with pytest.raises(InputError, match="has no column 'wind'"):
        clean_table(TABLE, target="wind").require_target()


@pytest.mark.parametrize(
    ("table", "target"),
    [
        (FILLED, "rh_filled"),
        (FILLED.drop(columns="is_filled"), "rh_filled"),
        (FILLED.drop(columns="rh").astype(str), "rh_filled"),
        (FILLED.drop(columns="rh").rename(columns={"rh_filled": "rh"}), "rh"),
        (FILLED[["sol", "rh_filled", "is_filled"]].rename(columns={"rh_filled": "wet"}), "wet"),
        (FILLED, "rh"),
    ],
)
def test_clean_table_treats_filled_values_as_gaps(table, target):
    assert clean_table(table, target=target, columns=[]).measured.y.tolist() == [5, 7]


@pytest.mark.parametrize("columns", [None, []])
def test_clean_table_keeps_other_target_of_filled_table(columns):
    assert len(clean_table(FILLED, target="ps", columns=columns).measured) == 4


@pytest.mark.parametrize("target", ["rh_model", "rh_p2.5", "rh_filled"])
def test_clean_table_raises_on_model_output_as_target(target):
    with pytest.raises(InputError, match="never count as measured"):
        clean_table(FILLED[["sol", target]], target=target)


@pytest.mark.parametrize("target", ["value", "p1", "t_model", "peak"])
def test_clean_table_accepts_own_column_named_like_output(target):
    assert len(clean_table(TABLE.assign(**{target: 1.0}), target=target).measured) == 3


def test_clean_table_raises_on_rh_as_fraction(cases):
    with pytest.raises(InputError, match="is a fraction, and relative humidity must be in %"):
        clean_table(pd.read_csv(cases / "rh_as_fraction.csv"))


def test_clean_table_accepts_dry_midday_record(real_data):
    midday = pd.read_csv(real_data / "meda/minutes.csv").query("11 < lmst < 15")
    assert clean_table(midday, mission="perseverance").measured.y.max() < 1


@pytest.mark.parametrize("name", ["wind_dir", "WindDirection", "WD (deg)", "azimuth", "unnamed_angle"])
def test_clean_table_raises_on_direction_as_target(cases, name):
    table = pd.read_csv(cases / "wind_direction_around_north.csv").rename(columns={"wind_dir": name})
    with pytest.raises(InputError, match="an angle cannot be the target"):
        clean_table(table, target=name)
