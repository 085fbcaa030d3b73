import numpy as np
import pytest

from marsrh.mars import clock


@pytest.mark.parametrize(
    ("utc", "days", "msd"),
    [("2000-01-06T00:00:00", 4.50074, 44795.99976), ("2004-01-03T13:46:31", 1463.07471, 46215.54856)],
)
def test_convert_utc_to_time_matches_mars24_examples(utc, days, msd):
    time = clock.convert_utc_to_time(utc)
    assert clock.compute_days_since_j2000(time) == pytest.approx(days, abs=1e-5)
    assert clock.compute_mars_sol_date(time) == pytest.approx(msd, abs=1e-5)


@pytest.mark.parametrize(
    ("utc", "sol", "seconds"),
    [("2012-08-06T05:17:57", 0, 15 * 3600 + 3 * 60 + 9), ("2012-11-16T07:48:43.598", 100, 1)],
)
def test_split_time_matches_landing_and_archive_label(utc, sol, seconds):
    actual, lmst = clock.split_time(clock.convert_utc_to_time(utc))
    assert (actual, lmst * 3600) == (sol, pytest.approx(seconds, abs=1))


def test_convert_utc_to_time_counts_leap_second():
    before, after = clock.convert_utc_to_time(["2016-12-31T23:59:59", "2017-01-01T00:00:00"])
    assert (after - before) * 88775.244 == pytest.approx(2, abs=1e-3)


def test_convert_time_to_utc_round_trips_around_leap_seconds():
    spread = np.datetime64("1990-01-01") + np.random.default_rng(0).integers(0, 2e12, 5000).astype("m8[ms]")
    leaps = np.array(["2012-07-01", "2015-07-01", "2017-01-01"], "M8[s]")[:, None] + np.arange(-80, 80)
    utc = np.concatenate([spread, leaps.ravel()])
    np.testing.assert_array_equal(clock.convert_time_to_utc(clock.convert_utc_to_time(utc)), utc)


def test_split_time_keeps_hours_below_24():
    sol, lmst = clock.split_time([-0.25, 10 - 1e-13, 10 + 5 / 24])
    assert (sol.tolist(), lmst.tolist()) == ([-1, 10, 10], [18, 0, 5])
