"""Target balancing as in the paper: equally many rows from each of five bins."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

BIN_COUNT = 5
ROWS_PER_BIN = 10_000


def compute_bin_edges(y: np.ndarray, target: str) -> tuple[float, ...]:
    """Return the edges of five equal bins: over 0 to 100 % for "rh", and otherwise over the range of `y`."""
    low, high = (0, 100) if target == "rh" else (y.min(), y.max())
    return tuple(np.linspace(low, high, BIN_COUNT + 1).tolist())


def sample_balanced_indices(y: np.ndarray, bin_edges: Sequence[float], random_state: int) -> list[np.ndarray]:
    """Return `ROWS_PER_BIN` row indices for each bin, or none for an empty one. The outer bins are open."""
    rng = np.random.default_rng(random_state)
    bin_indices = np.digitize(y, bin_edges[1:-1])
    bins = [np.flatnonzero(bin_indices == index) for index in range(len(bin_edges) - 1)]
    return [
        rng.choice(rows, ROWS_PER_BIN, replace=len(rows) < ROWS_PER_BIN) if len(rows) else rows
        for rows in bins
    ]


def summarize_balancing(y: np.ndarray, bin_edges: Sequence[float], random_state: int) -> pd.DataFrame:
    """Return one row for each bin: `from` and `to`, and the counts of `drawn` and of `distinct` rows."""
    samples = sample_balanced_indices(y, bin_edges, random_state)
    return pd.DataFrame(
        {
            "from": bin_edges[:-1],
            "to": bin_edges[1:],
            "drawn": [len(rows) for rows in samples],
            "distinct": [len(np.unique(rows)) for rows in samples],
        }
    )
