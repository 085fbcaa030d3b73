"""The landers whose sols a table may count. Their clocks are those of NASA GISS Mars24."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mission:
    """A site and a clock: sol + LMST / 24 = Mars Sol Date + clock_longitude / 360 - landing_sol_date."""

    name: str
    site: str
    latitude: float  # deg north, of the landing site
    longitude: float  # deg east, of the landing site
    clock_longitude: float  # deg east; the clock keeps this longitude and does not follow a rover
    landing_sol_date: int  # the Mars Sol Date of sol 0
    sclk_at_j2000: int = 0  # s; what the spacecraft's clock, without its drift, read at noon on 2000-01-01
    last_sol: int = 100_000  # of a mission that has ended


CURIOSITY = Mission("curiosity", "Gale crater", -4.5895, 137.4417, 137.42, 49269)
PERSEVERANCE = Mission("perseverance", "Jezero crater", 18.4446, 77.4509, 77.43, 52304)
INSIGHT = Mission("insight", "Elysium Planitia", 4.50, 135.62, 135.97, 51511, last_sol=1440)
PHOENIX = Mission(
    "phoenix", "Vastitas Borealis", 68.22, 234.248, 233.35, 47777, sclk_at_j2000=631_195_200, last_sol=157
)

MISSIONS = {mission.name: mission for mission in (CURIOSITY, PERSEVERANCE, INSIGHT, PHOENIX)}
