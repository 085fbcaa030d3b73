"""Stability of the VSN's selection weights across seeds, on validation rows. No test row is read.

Usage: python benchmarks/explanations.py [hourly] [nightly_peak] [simulated]
"""

import sys

import numpy as np
import pandas as pd
from tables import DATA

from marsrh import KrigingModel, read_table
from marsrh.data.cleaning import clean_table
from marsrh.data.splits import split_holdout
from marsrh.inspection.groups import build_feature_masks, group_features
from marsrh.inspection.selection_weights import get_selection_weights

SEEDS = range(5)
TABLE_NAMES = ("hourly", "nightly_peak", "simulated")
DRIVER_FEATURES = ["strong", "left", "right", "weak"]
NOISE_FEATURES = ["n1", "n2", "n3", "n4"]


def simulate_known_drivers() -> pd.DataFrame:
    """Simulate a nonlinear driver, two that only interact, a weak one, and noise features."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.uniform(-1, 1, (5000, 8)), columns=DRIVER_FEATURES + NOISE_FEATURES)
    rh = 45 + 20 * np.sin(2 * x["strong"]) + 16 * x["left"] * x["right"] + 5 * x["weak"]
    return x.assign(sol=np.arange(5000), rh=rh + rng.normal(size=5000), simulated=True)


def compute_group_weights(table: pd.DataFrame, features: list[str] | None = None) -> pd.DataFrame:
    """Return the mean weight of each group, indexed by period (day, night or all) and seed."""
    holdout = split_holdout(clean_table(table))
    validation = holdout.validation
    features = KrigingModel(features=features).select_features(holdout.train, validation).names
    groups = group_features(holdout.train.rows[features])
    masks = pd.DataFrame(build_feature_masks(groups.values(), features).T, features, list(groups), float)
    periods = np.full(len(validation), "all")
    if validation.is_hourly:
        periods = np.where(validation.rows["lmst"].between(6, 18, inclusive="left"), "day", "night")
    means = {}
    for seed in SEEDS:
        model = KrigingModel(features=features, random_state=seed).fit(holdout.train, validation=validation)
        weights = get_selection_weights(model.predict(validation, impute_missing=True))
        means[seed] = (weights @ masks).groupby(periods).mean()
    return pd.concat(means, names=["seed", "period"])


def format_stability(weights: pd.DataFrame) -> str:
    """Format the table cells for weights of shape (seeds, groups)."""
    largest_range = np.ptp(weights, axis=0).max()
    lowest_correlation = weights.T.corr("spearman").min(axis=None)
    leading = ", ".join(f"{group} {weight:.2f}" for group, weight in weights.mean().nlargest(4).items())
    if set(DRIVER_FEATURES) <= set(weights):
        margins = weights[DRIVER_FEATURES].min(axis=1) - weights.drop(columns=DRIVER_FEATURES).max(axis=1)
        leading += f"; smallest margin of a driver over noise {margins.min():.2f}"
    return f"{weights.shape[1]} | {largest_range:.3f} | {lowest_correlation:.2f} | {leading}"


def main() -> None:
    print(f"Over {len(SEEDS)} seeds: the largest range of a group's weight, and the lowest Spearman pair.\n")
    print("| rows | groups | range | Spearman | leading weights |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or TABLE_NAMES:
        if name == "simulated":
            features = [*DRIVER_FEATURES, *NOISE_FEATURES, "ls_sin", "ls_cos"]
            group_weights = compute_group_weights(simulate_known_drivers(), features)
        else:
            group_weights = compute_group_weights(read_table(DATA / "rems" / f"{name}.csv"))
        for period, weights in group_weights.groupby("period"):
            print(f"| {name}, {period} | {format_stability(weights)} |", flush=True)


if __name__ == "__main__":
    main()
