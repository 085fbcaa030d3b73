import numpy as np
import pandas as pd
import pytest

from marsrh import InputError, validate_table
from marsrh.data.schema import add_solar_features, compute_digest, get_time, is_simulated
from marsrh.data.variables import VARIABLES
from marsrh.sources.simulator import simulate


@pytest.fixture(scope="module")
def table():
    return add_solar_features(simulate())


@pytest.fixture(scope="module")
def real_table(real_data):
    return add_solar_features(pd.read_csv(real_data / "rems" / "hourly.csv")).dropna()


@pytest.mark.parametrize(("seed", "samples"), [(1, 2000), (0, 75_839), (2, 200_000)])
def test_simulate_matches_papers_span_and_distribution(seed, samples):
    table = simulate(seed, samples)
    pd.testing.assert_frame_equal(validate_table(table), table)
    assert (len(table), table["sol"].min(), table["sol"].max()) == (samples, 9, 3644)
    assert is_simulated(table) and set(table) <= set(VARIABLES) and table.notna().all(axis=None)
    assert (np.diff(get_time(table)) > 0).all() and np.diff(table["sol"]).max() > 20
    rh = table["rh"]
    assert ((rh < 10).mean(), (rh < 20).mean()) == pytest.approx((0.65, 0.84), abs=0.035)
    assert (rh > 70).mean() == pytest.approx(0.015, abs=0.007)
    assert rh.min() >= 0 and 90 < rh.max() < 110


def test_simulate_is_determined_by_seed():
    assert (
        compute_digest(simulate(1, 2000))
        == compute_digest(simulate(1, 2000))
        != compute_digest(simulate(2, 2000))
    )


def test_simulate_raises_on_too_few_samples():
    with pytest.raises(InputError, match="from 2,000 to 750,000"):
        simulate(samples=10)


def test_simulate_has_humid_winter_dawns_and_dry_afternoons(table):
    assert table.groupby(table["ltst"] // 1)["rh"].mean().idxmax() in (5, 6)
    assert table.loc[table["ltst"].between(12, 17), "rh"].quantile(0.999) < 5
    assert table.loc[table["ls"].between(90, 150), "rh"].max() > 95
    assert table.loc[table["ls"].between(200, 330), "rh"].max() < 50
    assert table["rh_uncertainty"].max() == pytest.approx(20, abs=1)


def test_simulate_includes_redundant_and_irrelevant_columns(table):
    correlation = table[["rh", "ps", "p", "wstar_up", "wstar_dn", "w_l", "t"]].corr()
    assert min(correlation.loc["ps", "p"], correlation.loc["wstar_up", "wstar_dn"]) > 0.98
    assert abs(correlation.loc["rh", "w_l"]) < 0.02 and correlation.loc["rh", "t"] < -0.5
    assert table["zsurface"].nunique() == 1


@pytest.mark.parametrize("sols", [1, 5, 43])
def test_simulate_matches_real_sol_to_sol_variability(table, real_table, sols):
    def compute_log_change_std(rows):
        nights = rows.groupby(["sol", rows["lmst"] // 1])["rh"].first().unstack()[[2, 3, 4, 5]]
        return np.nanstd(np.log(nights.clip(lower=0.5)).reindex(range(3645)).diff(sols))

    assert compute_log_change_std(table) == pytest.approx(compute_log_change_std(real_table), rel=0.15)


def test_simulate_matches_real_interannual_variability(table, real_table):
    def compute_relative_winter_means(rows):
        dawns = rows[rows["lmst"].between(3, 6) & rows["ls"].between(60, 120)]
        means = dawns.groupby("mars_year")["rh"].mean()
        return (means / means.mean()).to_numpy()

    assert compute_relative_winter_means(table) == pytest.approx(
        compute_relative_winter_means(real_table), abs=0.12
    )


def test_simulate_approximates_mcd_climate(table, real_data):
    grid = pd.read_csv(real_data / "mcd" / "gale_climatology.csv").set_index(["ls", "ltst"])
    means = table.groupby([(table["ls"] / 15).round() % 24 * 15, table["ltst"].round()])[list(grid)].mean()
    error = (means - grid).dropna()
    assert len(error) == len(grid)
    assert ((error**2).mean() ** 0.5 < pd.Series({"tsurf": 5, "t": 5, "ps": 25})).all()
