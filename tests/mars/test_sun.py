from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from marsrh.mars import clock, sun
from marsrh.mars.missions import CURIOSITY


@pytest.mark.parametrize(
    ("utc", "latitude", "lmst", "ls", "eot", "distance", "ltst", "declination", "zenith"),
    [
        ("2000-01-06T00:00", 0, 23.99425, 277.18758, -5.18774, 1.39358, 23.64840, -25.22825, 154.26182),
        (
            "2004-01-03T13:46:31",
            -14.64,
            0.8519,
            327.32416,
            -12.77553,
            1.47767,
            0.00025,
            -13.42065,
            -151.93895,
        ),
    ],
)
def test_solar_geometry_matches_mars24_examples(
    utc, latitude, lmst, ls, eot, distance, ltst, declination, zenith
):
    season = sun.compute_season(clock.convert_utc_to_time(utc))
    actual = (season.ls, 15 * season.equation_of_time, season.sun_distance)
    assert actual == pytest.approx((ls, eot, distance), abs=2e-5)
    true_solar_time = sun.compute_true_solar_time(lmst, season)
    actual = (
        true_solar_time,
        sun.compute_declination(season.ls),
        sun.compute_zenith_angle(season.ls, true_solar_time, replace(CURIOSITY, latitude=latitude)),
    )
    assert actual == pytest.approx((ltst, declination, zenith), abs=1e-3)


def test_compute_season_starts_mars_years_on_published_dates():
    starts = clock.convert_utc_to_time(["2013-07-31", "2017-05-05", "2024-11-12"])
    assert sun.compute_season(starts).mars_year.tolist() == [31, 33, 37]
    assert sun.compute_season(starts + 1).mars_year.tolist() == [32, 34, 38]


def test_solar_geometry_matches_mission_calendar(real_data):
    calendar = pd.read_csv(real_data / "rems" / "calendar.csv")
    assert np.abs((sun.compute_season(calendar["sol"]).ls - calendar["ls"] + 180) % 360 - 180).max() < 0.008
    for event, horizon in (("sunrise", -90), ("sunset", 90)):
        lmst = pd.to_timedelta(calendar[event]).dt.total_seconds() / 3600
        season = sun.compute_season(calendar["sol"] + lmst / 24)
        assert sun.compute_zenith_angle(
            season.ls, sun.compute_true_solar_time(lmst, season)
        ) == pytest.approx(horizon, abs=0.6)
