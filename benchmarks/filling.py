"""Gap filling on masked measurements of real tables: scores against interpolation, and the draws' tails."""

import numpy as np
import pandas as pd
from tables import (
    INTERVAL_QUANTILES,
    average_over_seeds,
    build_parser,
    load_table,
    print_markdown_table,
    summarize_coverage,
)

from marsrh import KrigingModel, compute_metrics, cross_validate_gaps
from marsrh.data.cleaning import CleanTable
from marsrh.evaluation.gap_validation import format_gap_length

GAP_SOLS = (0, 1, 3, 20, 60)
TAIL_TABLES = ("hourly", "nightly")
THRESHOLDS = (20, 40, 50, 60)  # % RH
DRAW_COUNT = 200
FOLD_COUNT = 3


def score_gaps(name: str, table: CleanTable, models: list[KrigingModel]) -> list[dict[str, object]]:
    """Return one row for each gap length. The seed also chooses which blocks are held out."""
    predictions_by_seed = [
        cross_validate_gaps(
            model, table, gap_sols=GAP_SOLS, quantiles=INTERVAL_QUANTILES, random_state=model.random_state
        )
        for model in models
    ]
    rows = []
    for length in predictions_by_seed[0]["gap_sols"].unique():
        subsets = [predictions[predictions["gap_sols"] == length] for predictions in predictions_by_seed]
        metrics = average_over_seeds(compute_metrics, subsets)
        row = {"table": name, "gap": format_gap_length(length)}
        for metric in ("crps", "mse"):
            row[metric.upper()] = metrics.loc["fill", metric]
            row[f"{metric.upper()} / interpolation"] = (
                row[metric.upper()] / metrics.loc["interpolation", metric]
            )
        rows.append(row | summarize_coverage(subsets, "fill", table.target))
    return rows


def sample_masked_record(table: CleanTable, model: KrigingModel, block_sols: int) -> np.ndarray:
    """Mask each third of the record in turn, in blocks, and return the draws of all rows as (rows, draws)."""
    shift = np.random.default_rng(model.random_state).integers(block_sols)
    fold = (table.sol + shift) // block_sols % FOLD_COUNT
    draws = np.empty((len(table), DRAW_COUNT))
    for index in range(FOLD_COUNT):
        is_masked = fold == index
        posterior = model.fit(table[~is_masked]).condition(table[is_masked], observations=table[~is_masked])
        seed = FOLD_COUNT * model.random_state + index
        draws[is_masked] = np.hstack(list(posterior.iterate_draws(DRAW_COUNT, seed)))
    return draws


def score_tails(
    name: str, table: CleanTable, draws_by_seed: list[np.ndarray]
) -> tuple[list[dict[str, object]], dict[str, object]]:
    """Return the rows on counts above each threshold, and the row on yearly peaks."""
    count_rows = []
    for threshold in THRESHOLDS:
        observed = int((table.y > threshold).sum())
        counts = np.array([(draws > threshold).sum(axis=0) for draws in draws_by_seed])
        low, median, high = np.quantile(counts, [0.025, 0.5, 0.975], axis=1)
        count_rows.append(
            {
                "table": name,
                "above, %": threshold,
                "observed": observed,
                "median": f"{median.mean():.0f}",
                "95 % range": f"{low.mean():.0f} to {high.mean():.0f}",
                "inside": "yes" if low.mean() <= observed <= high.mean() else "no",
                "seeds inside": int(((low <= observed) & (observed <= high)).sum()),
            }
        )
    years = table.rows["mars_year"].to_numpy()
    observed_peaks = pd.Series(table.y).groupby(years).max().to_numpy()
    peaks = np.array([pd.DataFrame(draws).groupby(years).max() for draws in draws_by_seed])
    low, median, high = np.quantile(peaks, [0.025, 0.5, 0.975], axis=2)
    peak_row = {
        "table": name,
        "years": len(observed_peaks),
        "median of drawn / observed": np.median(median / observed_peaks, axis=1).mean(),
        "inside the 95 % range, %": 100 * np.mean((low <= observed_peaks) & (observed_peaks <= high)),
    }
    return count_rows, peak_row


def main() -> None:
    parser = build_parser(__doc__, [*TAIL_TABLES, "minutes"])
    parser.add_argument("--block-sols", type=int, default=60, help="the gap length of the tail check")
    arguments = parser.parse_args()
    gap_rows, count_rows, peak_rows = [], [], []
    for name in arguments.tables:
        table = load_table(name, arguments.before_test)
        models = [KrigingModel(arguments.regressor, random_state=seed) for seed in range(arguments.seeds)]
        gap_rows += score_gaps(name, table, models)
        if name in TAIL_TABLES:
            draws_by_seed = [sample_masked_record(table, model, arguments.block_sols) for model in models]
            counts, peaks = score_tails(name, table, draws_by_seed)
            count_rows += counts
            peak_rows.append(peaks)

    suffix = f"{arguments.regressor}, mean of {arguments.seeds} seeds"
    masking = f"each third masked in turn in blocks of {arguments.block_sols} sols"
    print_markdown_table(f"Scores in artificial gaps, and coverage in %: {suffix}", gap_rows)
    print_markdown_table(f"Counts of rows above a threshold, {masking}: {suffix}", count_rows)
    print_markdown_table(f"Yearly peaks, {masking}: {suffix}", peak_rows)


if __name__ == "__main__":
    main()
