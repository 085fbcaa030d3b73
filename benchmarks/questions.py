"""The answers of docs/questions.md on the real records, and the coverage of the trend on simulated ones.

python benchmarks/questions.py [answers] [trend_coverage]
"""

import sys

import numpy as np
import pandas as pd
from scipy import signal
from tables import DATA

import marsrh
from marsrh.analysis.forecast import build_forecast
from marsrh.data.cleaning import clean_table
from marsrh.mars.clock import SOLS_PER_YEAR

WINTER_ORIGIN_SOL = 3194
SIMULATION_COUNT = 100


def print_table(title: str, table: pd.DataFrame, query: str | None = None) -> None:
    rows = table.query(query) if query else table
    rows = rows.drop(columns=["lmst_covered", "ls_covered", "interval_includes"], errors="ignore")
    print(f"\n{title}\n{rows.to_string(index=False, float_format='{:.3g}'.format)}", flush=True)


def print_answers() -> None:
    """Call the library as the page's commands do."""
    source = DATA / "rems" / "hourly.csv"
    gale = marsrh.read_table(source, mission="curiosity")
    dawns = marsrh.summarize_table(gale, ls=(60, 135), lmst=(3, 6))
    print_table("Winter dawns", dawns, "statistic == 'mean'")

    cycle = marsrh.summarize_table(gale, by=["ls", "lmst"]).query("statistic == 'mean'")
    print_table("The most humid hour of each season", cycle.loc[cycle.groupby("ls")["value"].idxmax()])

    jezero = marsrh.read_table(DATA / "meda" / "minutes.csv", mission="perseverance")
    cycles = [marsrh.summarize_table(table, by=["ls", "ltst"]) for table in (gale, jezero)]
    sites = pd.merge(*cycles, on=["ls", "ltst", "statistic"], suffixes=("_gale", "_jezero"))
    sites = sites.filter(regex=r"^(ls|ltst|statistic|(value|p10|p90|duration)_.*)$")
    print_table("Jezero against Gale", sites, "statistic == 'mean' and 3 <= ltst < 7")

    storm = marsrh.summarize_table(gale, sols=(2075, 2170), lmst=(3, 6), by="all", anomaly=True)
    print_table("The 2018 dust storm", storm)

    for gain_uncertainty in (0, 0.1):
        hours = marsrh.summarize_table(gale, above=[40], gain_uncertainty=gain_uncertainty)
        print_table(f"Gain uncertainty {gain_uncertainty}", hours, "statistic == 'hours_above_40'")

    climb = marsrh.prepare_table(rems=source, covariates=DATA / "rems" / "rover_elevation.csv")
    print_table("Trend", marsrh.estimate_trend(climb, predictors=["elevation_m"]))

    forecast = build_forecast(gale[gale["sol"] <= WINTER_ORIGIN_SOL], above=[40])
    print_table(f"Forecast {forecast.horizon_probabilities}", forecast.table)


def simulate_record(rng: np.random.Generator, slope: float) -> pd.DataFrame:
    """5.4 simulated Mars years, measured in 10 of every 43 sols as the hourly record is.

    The annual mean rises by `slope` a year. Years and weather vary most in the humid season.
    """
    sol = np.arange(3624)
    rows = clean_table(pd.DataFrame({"sol": sol, "simulated": True})).rows
    seasonal_cycle = 1 + 0.5 * np.sin(2 * np.pi * (sol - 350) / SOLS_PER_YEAR)
    year_offsets = rng.normal(0, 1, rows["mars_year"].nunique())[pd.factorize(rows["mars_year"])[0]]
    weather = signal.lfilter([1], [1, -0.8], rng.normal(size=len(sol)))
    rh = seasonal_cycle * (20 + slope * sol / SOLS_PER_YEAR + year_offsets + weather)
    return pd.DataFrame({"sol": sol, "rh": rh, "simulated": True})[sol % 43 < 10]


def print_trend_coverage() -> None:
    """Estimate the trend of the mean in simulated records, gap filling included."""
    model = marsrh.KrigingModel("linear")
    results = []
    for slope in (0, 1):
        rng = np.random.default_rng(slope)
        records = (simulate_record(rng, slope) for _ in range(SIMULATION_COUNT))
        trends = pd.concat(
            marsrh.estimate_trend(record, model=model, draw_count=50)[:1] for record in records
        )
        is_covered = (trends["slope_low"] <= slope) & (slope <= trends["slope_high"])
        results.append(
            {
                "true_slope": slope,
                "mean_slope": trends["slope"].mean(),
                "coverage_95": is_covered.mean(),
                "excludes_zero": 1 - trends["includes_zero"].mean(),
            }
        )
    print_table(f"The trend in {SIMULATION_COUNT} simulated records each", pd.DataFrame(results))


if __name__ == "__main__":
    parts = {"answers": print_answers, "trend_coverage": print_trend_coverage}
    for name in sys.argv[1:] or parts:
        parts[name]()
