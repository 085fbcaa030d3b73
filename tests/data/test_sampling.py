import numpy as np

from marsrh.data.sampling import sample_block_and_random_indices, sample_block_indices, sample_row_indices

TIME = np.arange(24_000) / 24


def test_sample_row_indices_covers_every_hour():
    assert len(np.unique(sample_row_indices(TIME, 1000) % 24)) == 24


def test_sample_row_indices_is_stable_when_row_is_removed():
    sample = set(TIME[sample_row_indices(TIME, 1000)])
    assert len(sample - set(TIME[1:][sample_row_indices(TIME[1:], 1000)])) <= 1


def test_sample_block_indices_ends_at_last_row():
    indices = sample_block_indices(24_000, 2400)
    assert len(indices) == 2400
    assert indices[-240:].tolist() == list(range(23_760, 24_000))


def test_sample_block_and_random_indices_respects_max_count():
    assert 1800 < len(sample_block_and_random_indices(TIME, 2400)) <= 2400
