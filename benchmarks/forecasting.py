"""Rolling forecasts on the hourly and nightly records, against climatology, persistence and Chronos-2.

The hourly record consists of runs of 10 sols about 32 sols apart, so few of its leads lie from 10 to 30 sols.
The horizon of 45 sols adds the forecasts of the next run.
"""

import numpy as np
import pandas as pd
from peers import ChronosPeer
from tables import average_over_seeds, build_parser, load_table, print_markdown_table

from marsrh import KrigingModel, compute_metrics
from marsrh.data.cleaning import CleanTable
from marsrh.evaluation.backtest import build_baselines, compute_backtest
from marsrh.evaluation.breakdown import assign_lead_bins
from marsrh.evaluation.predictions import predict_for_scoring

HORIZON_SOLS = 45
TARGET_HORIZON_SOLS = 30
THRESHOLDS = (20, 40)  # % RH
WINTER_LS = (60, 135)  # degrees: the season of humid dawns at Gale
BASELINES = ("log climatology", "persistence")


def run_forecasts(models: dict, table: CleanTable) -> dict[str, pd.DataFrame]:
    """Return the predictions of the rows and of the peaks. The rows of a daily table are its peaks."""
    result = compute_backtest(models, table, horizon=HORIZON_SOLS, above=THRESHOLDS)
    peaks = result.predictions if result.peak_predictions is None else result.peak_predictions
    return {"rows": result.predictions, "peaks": peaks}


def run_chronos(table: CleanTable, predictions: pd.DataFrame, origin_count: int) -> pd.DataFrame:
    """Return Chronos-2's forecasts of the same rows, from an evenly spaced subset of the origins."""
    last_sols = predictions.groupby("origin_sol")["sol"].max()
    indices = np.linspace(0, len(last_sols) - 1, min(origin_count, len(last_sols))).round().astype(int)
    model = ChronosPeer().fit(table[table.sol <= last_sols.index[0]])
    forecasts = []
    for origin, last_sol in last_sols.iloc[indices].items():
        future = table[(table.sol > origin) & (table.sol <= last_sol)]
        forecast = predict_for_scoring(model.name, model, future, observations=table[table.sol <= origin])
        forecasts.append(forecast.assign(origin_sol=origin, lead_sols=forecast["sol"] - origin))
    return pd.concat(forecasts)


def compute_by_lead(predictions: pd.DataFrame) -> pd.DataFrame:
    leads = assign_lead_bins(predictions["lead_sols"])
    return compute_metrics(predictions.assign(lead=leads), by="lead").swaplevel()


def list_crps_rows(
    name: str, predictions_by_seed: list[pd.DataFrame], model: str, peers: tuple[str, ...]
) -> list[dict[str, object]]:
    metrics = average_over_seeds(compute_by_lead, predictions_by_seed)
    rows = []
    for lead in metrics.index.unique("lead"):
        scores = metrics.loc[lead]
        row = {"table": name, "lead, sols": lead, "forecasts": int(scores.loc[model, "rows"])}
        row |= {"CRPS": scores.loc[model, "crps"]}
        row |= {f"/ {peer}": scores.loc[model, "crps"] / scores.loc[peer, "crps"] for peer in peers}
        rows.append(row | {"coverage, %": 100 * scores.loc[model, "coverage_80"]})
    return rows


def list_peak_coverage_rows(name: str, peaks_by_seed: list[pd.DataFrame]) -> list[dict[str, object]]:
    queries = {"all": "ls >= 0", "winter": f"{WINTER_LS[0]} <= ls < {WINTER_LS[1]}"}
    rows = []
    for season, query in queries.items():
        metrics = average_over_seeds(compute_by_lead, [peaks.query(query) for peaks in peaks_by_seed])
        for lead in metrics.index.unique("lead"):
            row = {"table": name, "season": season, "lead, sols": lead}
            row["forecasts"] = int(metrics.loc[lead, "rows"].iloc[0])
            rows.append(row | dict(100 * metrics.loc[lead, "coverage_80"]))
    return rows


def list_brier_rows(
    name: str, event: str, predictions_by_seed: list[pd.DataFrame]
) -> list[dict[str, object]]:
    subsets = [rows[rows["lead_sols"] <= TARGET_HORIZON_SOLS] for rows in predictions_by_seed]
    metrics = average_over_seeds(compute_metrics, subsets)
    return [
        {"table": name, "of": event, "above, %": threshold, **metrics[f"brier_above_{threshold}"]}
        for threshold in THRESHOLDS
    ]


def main() -> None:
    parser = build_parser(__doc__, ["hourly", "nightly"])
    parser.add_argument(
        "--chronos-origins",
        type=int,
        default=32,
        help="on the hourly record, where it is slow; 0 skips Chronos-2",
    )
    arguments = parser.parse_args()
    model = arguments.regressor
    crps_rows, chronos_rows, coverage_rows, brier_rows = [], [], [], []
    for name in arguments.tables:
        table = load_table(name, arguments.before_test)
        baselines = run_forecasts(build_baselines(table.target, HORIZON_SOLS), table)
        runs = [
            run_forecasts({model: KrigingModel(model, random_state=seed)}, table)
            for seed in range(arguments.seeds)
        ]
        rows_by_seed = [pd.concat([run["rows"], baselines["rows"]]) for run in runs]
        peaks_by_seed = [pd.concat([run["peaks"], baselines["peaks"]]) for run in runs]
        crps_rows += list_crps_rows(name, rows_by_seed, model, BASELINES)
        coverage_rows += list_peak_coverage_rows(name, peaks_by_seed)
        brier_rows += list_brier_rows(name, "a sol's peak", peaks_by_seed)
        if table.is_hourly:
            brier_rows += list_brier_rows(name, "an hour", rows_by_seed)
        if arguments.chronos_origins:
            origin_count = arguments.chronos_origins if table.is_hourly else len(table)
            chronos = run_chronos(table, baselines["rows"], origin_count)
            shared = [run["rows"][run["rows"]["origin_sol"].isin(chronos["origin_sol"])] for run in runs]
            paired = [pd.concat([rows, chronos]) for rows in shared]
            chronos_rows += list_crps_rows(name, paired, model, (ChronosPeer.name,))

    suffix = f"{model}, mean of {arguments.seeds} seeds"
    print_markdown_table(f"CRPS by lead: {suffix}", crps_rows)
    print_markdown_table(f"CRPS by lead, from the origins that Chronos-2 was run on: {suffix}", chronos_rows)
    print_markdown_table(f"Coverage of each sol's peak by P10 to P90, in %: {suffix}", coverage_rows)
    print_markdown_table(f"Brier score at leads of up to {TARGET_HORIZON_SOLS} sols: {suffix}", brier_rows)


if __name__ == "__main__":
    main()
