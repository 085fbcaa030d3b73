import numpy as np
import pandas as pd
import pytest

from marsrh import read_table
from marsrh.data.cleaning import clean_table, describe_cells
from marsrh.data.quality import find_invalid_cells, list_screened_columns

REAL_TABLES = [
    *("rems/hourly", "rems/nightly_peak", "rems/daily_weather", "rems/mastcam_tau", "rems/rover_elevation"),
    *("meda/minutes", "meda/night_vmr"),
]


@pytest.fixture
def hourly(real_data):
    return pd.read_csv(real_data / "rems/hourly.csv")[:6000]


def list_invalid_rows(table, **options):
    """Return the row numbers of the invalid cells of each column."""
    cells = clean_table(pd.DataFrame(table), allow_repeated_times=True, **options).invalid_cells
    return cells.groupby("column")["row"].agg(list).to_dict()


def make_seasonal_series(low, high, row_count=300):
    noise = np.random.default_rng(0).uniform(size=row_count)
    return (low + (high - low) * (0.7 * np.sin(np.arange(row_count) / 60) ** 2 + 0.3 * noise)).round(2)


@pytest.mark.parametrize("name", REAL_TABLES)
def test_find_invalid_cells_finds_none_in_100_sol_windows(real_data, name):
    """The windows start every 10 sols, to keep the test short."""
    table = read_table(real_data / f"{name}.csv", mission="perseverance" if "meda" in name else "curiosity")
    columns = list_screened_columns(table)
    windows = [table[table["sol"].between(sol, sol + 99)] for sol in range(0, table["sol"].max(), 10)]
    for rows in [table, *windows]:
        for column in columns:
            masks = find_invalid_cells(rows, column, "rh" if "rh" in table else column)
            assert not np.any(list(masks.values())), (column, rows["sol"].min())


@pytest.mark.parametrize("name", ["humid_nights", "dust_storm", "noise_below_zero"])
def test_clean_table_keeps_extreme_weather_and_noise(cases, name):
    table = pd.read_csv(cases / f"{name}.csv")
    pd.testing.assert_frame_equal(clean_table(table).rows[table.columns], table, check_dtype=False)


@pytest.mark.parametrize(
    ("name", "target", "value", "count", "reason"),
    [
        ("fill_value_minus_9_99", "leg_temp", -9.99, 30, "missing-value code"),
        ("fill_value_minus_1_declared", "opacity", -1, 14, "missing-value code"),
        ("sensor_stuck_four_sols", "rh", 27, 96, "stuck sensor"),
    ],
)
def test_clean_table_masks_and_names_invalid_cases(cases, caplog, name, target, value, count, reason):
    table = clean_table(pd.read_csv(cases / f"{name}.csv", comment="#"), target=target)
    assert table.invalid_cells[["value", "reason"]].to_numpy().tolist() == [[value, reason]] * count
    assert np.isnan(table.y[table.invalid_cells.index]).all()
    assert f"{target} = {value} in row" in caplog.text


@pytest.mark.parametrize(
    ("low", "high", "code"),
    [
        *((200, 230, code) for code in (-9.99, -9, -1, 0, 99.9, 273.15, 888, -999.25, 1e20, 65535)),
        *((0.3, 8, code) for code in (-1, -9.9, 99, 99.99)),
        *((-90, -20, code) for code in (-99.9, -9.99, 99, -777)),
        (0, 359, -9),
        (700, 900, 999),
    ],
)
@pytest.mark.parametrize("positions", [[5, 70, 71, 200], list(range(100, 130))], ids=["scattered", "block"])
def test_clean_table_masks_repeated_code(low, high, code, positions):
    values = make_seasonal_series(low, high)
    values[positions] = code
    assert list_invalid_rows({"sol": range(300), "x": values}, target="x") == {
        "x": [i + 1 for i in positions]
    }


@pytest.mark.parametrize("codes", [[-9.99], [-9], [-99], [9999], [3e7], [-8888], [-1, -1, -1, 1e9, -32768]])
def test_clean_table_masks_single_absurd_value(codes):
    values = make_seasonal_series(200, 230)
    values[: len(codes)] = codes
    assert list_invalid_rows({"sol": range(300), "x": values}) == {"x": list(range(1, len(codes) + 1))}


def test_clean_table_masks_code_that_fills_most_rows():
    values = np.where(np.arange(300) % 5, -9.0, make_seasonal_series(200, 230))
    assert len(list_invalid_rows({"sol": range(300), "x": values})["x"]) == 240


def test_clean_table_masks_values_out_of_bounds():
    table = {"sol": 5, "rh": [-0.2, -20, 268, 0, 104, 3, 4], "t": [-70, 400] + [200] * 5}
    table |= {"rh_ground": 400.0, "frost_margin": -8.0, "rmst": 2.0, "mine": -1e9, "ps": [8.5] + [850] * 6}
    assert list_invalid_rows(table | {"lmst": range(8, 15)}) == {"rh": [2, 3], "t": [1, 2], "ps": [1]}


def test_clean_table_masks_sensor_test_of_curiosity_only():
    table = {"sol": [1, 1, 9], "rh": [0.0, 3, 0]}
    assert list_invalid_rows(table) == {"rh": [1]}
    assert list_invalid_rows(table, mission="perseverance") == {}


def test_clean_table_keeps_column_in_other_unit(hourly):
    assert list_invalid_rows(hourly.assign(t=hourly["t"] - 273.15, ps=hourly["ps"] / 100)) == {}


def test_clean_table_masks_minority_in_other_unit(hourly):
    hourly.loc[:99, "t"] -= 273.15
    assert list_invalid_rows(hourly) == {"t": list(range(1, 101))}


@pytest.mark.parametrize("value", [0, 12.34, 100])
@pytest.mark.parametrize("row_count", [24, 500])
def test_clean_table_masks_stuck_target_in_any_row_order(hourly, value, row_count):
    stuck = range(3000, 3000 + row_count)
    hourly.loc[stuck, "rh"] = value
    table = clean_table(hourly.sample(frac=1, random_state=0))
    assert sorted(table.input.index[table.invalid_cells.index]) == list(stuck)


def test_clean_table_masks_stuck_target_in_minute_data(real_data):
    minutes = pd.read_csv(real_data / "meda/minutes.csv")
    minutes.loc[9000:11_999, "rh"] = 7.5  # from a midday, when RH rests at the sensor's resolution
    assert list_invalid_rows(minutes, mission="perseverance") == {"rh": list(range(9001, 12_001))}


def test_clean_table_only_names_constant_run_in_feature(hourly):
    hourly.loc[3000:3099, "t"] = 222.2
    table = clean_table(hourly)
    assert table.invalid_cells.empty
    assert table.suspect_cells["reason"].tolist() == ["constant run"] * 100


@pytest.mark.parametrize(("name", "value"), [("rh", 140), ("mine", 400)])
def test_clean_table_names_but_keeps_isolated_extreme(hourly, name, value):
    hourly["mine"] = hourly["t"]
    hourly.loc[5006, name] = value
    table = clean_table(hourly)
    assert describe_cells(table.suspect_cells) == f"{name} = {value} in row 5007 (isolated extreme)"
    assert table.rows.loc[5006, name] == value


@pytest.mark.parametrize("seed", range(3))
def test_find_invalid_cells_keeps_noise_steps_and_rare_events(seed):
    rng = np.random.default_rng(seed)
    count = 2400
    sol, lmst = np.divmod(np.arange(count), 24)
    columns = {
        **{f"rain_{p}": rng.exponential(size=count) * (rng.random(count) < p) for p in (0.003, 0.03, 0.3)},
        "normal": rng.normal(size=count),
        "rounded": rng.normal(0, 4, count).round(),
        "skewed": rng.lognormal(0, 2, count),
        "flag": rng.random(count) // 0.98,
        "constant": 2.0,
        "monthly": rng.normal(size=20).repeat(120),
        "sunlight": np.where((lmst > 5) & (lmst < 19), rng.uniform(500, 600, count), 0),
        "frost": (np.sin(sol / 10) + rng.normal(0, 0.1, count)).clip(0),
        "clipped": (np.sin(sol / 10) + rng.normal(0, 0.1, count)).clip(-0.5, 0.5),
    }
    rows = pd.DataFrame({"sol": sol, "lmst": lmst} | columns)
    assert [name for name in columns if np.any(list(find_invalid_cells(rows, name, name).values()))] == []
