import pytest

from marsrh.mars import clock, sun
from marsrh.mars.missions import MISSIONS


@pytest.mark.parametrize(
    ("name", "utc", "time", "seconds"),
    [
        ("perseverance", "2021-05-31T22:23:00", 100, 5),  # the start of sol 100 in its PDS label
        ("insight", "2018-11-27T05:50:25.580", 1, 1),  # NAIF
        ("insight", "2018-11-30T15:01:26.932", 4 + (7 * 3600 + 42.021) / 86400, 1),  # telemetry
        ("phoenix", "2008-11-02T12:00", 156.5, 44_000),  # published to the sol only
    ],
)
def test_convert_utc_to_time_matches_published_instants(name, utc, time, seconds):
    assert clock.convert_utc_to_time(utc, MISSIONS[name]) == pytest.approx(time, abs=seconds / 88775)


def test_compute_season_matches_perseverance_labels():
    season = sun.compute_season([100, 180, 300], MISSIONS["perseverance"])
    assert season.ls == pytest.approx([52.734, 88.731, 146.284], abs=0.004)


def test_compute_zenith_angle_gives_midnight_sun_for_phoenix():
    assert (
        abs(sun.compute_zenith_angle(90, 0, MISSIONS["phoenix"])) < 90 < abs(sun.compute_zenith_angle(90, 0))
    )


@pytest.mark.parametrize(
    ("name", "date"),
    [
        ("curiosity", "2012-08-06"),
        ("perseverance", "2021-02-18"),
        ("insight", "2018-11-26"),
        ("phoenix", "2008-05-25"),
    ],
)
def test_compute_landing_date_matches_published_date(name, date):
    assert str(clock.compute_landing_date(MISSIONS[name])) == date
