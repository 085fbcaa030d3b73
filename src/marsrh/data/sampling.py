"""Deterministic subsamples of rows. Each function returns sorted indices."""

import math

import numpy as np
import pandas as pd

BLOCK_ROW_COUNT = 240  # ten sols of hourly rows


def hash_timestamps(time: np.ndarray, seed: int = 0) -> np.ndarray:
    """Return a pseudorandom uint64 for each `time` (sols), which does not depend on the other rows."""
    hashes = pd.util.hash_array(np.asarray(time, float).round(6))
    return pd.util.hash_array(hashes + np.uint64(seed))


def sample_row_indices(time: np.ndarray, max_count: int, seed: int = 0) -> np.ndarray:
    """Sample at most `max_count` rows by the hash of `time`. A regular stride could alias with the hour."""
    if len(time) <= max_count:
        return np.arange(len(time))
    return np.sort(np.argpartition(hash_timestamps(time, seed), max_count)[:max_count])


def sample_block_indices(row_count: int, max_count: int) -> np.ndarray:
    """Sample about `max_count` rows or fewer, in evenly spaced contiguous blocks that end at the last row."""
    indices = np.arange(row_count)
    blocks_from_end = indices[::-1] // BLOCK_ROW_COUNT
    return indices[blocks_from_end % math.ceil(row_count / max_count) == 0]


def sample_block_and_random_indices(time: np.ndarray, max_count: int) -> np.ndarray:
    """Sample about `max_count` rows: half in blocks for autocorrelation, half at random for all seasons."""
    if len(time) <= 1.25 * max_count:
        return np.arange(len(time))
    return np.union1d(
        sample_block_indices(len(time), max_count // 2), sample_row_indices(time, max_count // 2)
    )
