"""The backtest by year on real tables, against the log climatology, tuned boosters and Chronos-2."""

import pandas as pd
from peers import PEER_CLASSES
from tables import (
    INTERVAL_QUANTILES,
    TABLE_SOURCES,
    average_over_seeds,
    build_parser,
    load_table,
    print_markdown_table,
    summarize_coverage,
)

from marsrh import ClimatologyBaseline, compute_metrics, run_backtest
from marsrh.models.recipes import MODEL_CLASSES

PEER_TABLES = ("hourly", "nightly")
BASELINE = "log climatology"
METRIC_HEADINGS = {"mse": "MSE", "crps": "CRPS"}


def run_seeds(table_name: str, arguments) -> list[pd.DataFrame]:
    """Return the predictions of each seed. The baseline and the peers are run once, and shared."""
    table = load_table(table_name, arguments.before_test)
    peers = [PEER_CLASSES[name]() for name in arguments.peers] if table_name in PEER_TABLES else []
    shared = [
        run_backtest({model.name: model}, table, quantiles=INTERVAL_QUANTILES)
        for model in (ClimatologyBaseline(table.target), *peers)
    ]
    predictions_by_seed = []
    for seed in range(arguments.seeds):
        model = MODEL_CLASSES[arguments.recipe](arguments.regressor, target=table.target, random_state=seed)
        predictions = run_backtest({model.name: model}, table, quantiles=INTERVAL_QUANTILES)
        predictions_by_seed.append(pd.concat([predictions, *shared]))
    return predictions_by_seed


def compute_ratios(metrics: pd.DataFrame, model: str) -> dict[str, float]:
    """Return the model's scores, and their ratios to the baseline's and to Chronos-2's."""
    row = {}
    for metric, heading in METRIC_HEADINGS.items():
        scores = metrics[metric]
        row[heading] = scores[model]
        for peer in scores.index.intersection([BASELINE, "Chronos-2"]):
            row[f"{heading} / {peer}"] = scores[model] / scores[peer]
    return row


def main() -> None:
    parser = build_parser(__doc__, list(TABLE_SOURCES))
    parser.add_argument("--peers", nargs="*", choices=PEER_CLASSES, default=list(PEER_CLASSES))
    parser.add_argument("--recipe", choices=MODEL_CLASSES, default="best")
    arguments = parser.parse_args()
    model = arguments.regressor
    ratio_rows, coverage_rows, period_rows = [], [], []
    for name in arguments.tables:
        predictions_by_seed = run_seeds(name, arguments)
        overall = average_over_seeds(compute_metrics, predictions_by_seed)
        ratio_rows.append({"table": name} | compute_ratios(overall, model))
        coverage = summarize_coverage(predictions_by_seed, model, TABLE_SOURCES[name][1])
        baseline_coverage = {f"80 %, {BASELINE}": 100 * overall.loc[BASELINE, "coverage_80"]}
        coverage_rows.append({"table": name} | coverage | baseline_coverage)
        if name in PEER_TABLES:
            by_period = average_over_seeds(
                lambda rows: compute_metrics(rows, by="period"), predictions_by_seed
            )
            periods = {
                period: by_period.xs(period, level="period") for period in by_period.index.unique("period")
            }
            period_rows += [
                (name, period, metrics) for period, metrics in (periods | {"all": overall}).items()
            ]

    suffix = f"{model}, mean of {arguments.seeds} seeds"
    print_markdown_table(f"Backtest: {suffix}", ratio_rows)
    print_markdown_table(f"Coverage of the intervals, in %: {suffix}", coverage_rows)
    for metric, heading in METRIC_HEADINGS.items():
        rows = [
            {"table": name, "year or quarter": period, **metrics[metric]}
            | {f"{model} / {BASELINE}": metrics.loc[model, metric] / metrics.loc[BASELINE, metric]}
            for name, period, metrics in period_rows
        ]
        print_markdown_table(f"{heading} by period: {suffix}", rows)


if __name__ == "__main__":
    main()
