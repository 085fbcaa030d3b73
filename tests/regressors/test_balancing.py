import numpy as np

from marsrh.regressors.balancing import compute_bin_edges, sample_balanced_indices, summarize_balancing

RH = np.r_[np.full(30_000, 5.0), np.full(3, 25.0), np.full(200, 65.0), [104.0]]


def test_compute_bin_edges_spans_range_of_other_targets():
    assert compute_bin_edges(np.array([200, 250.0]), "t") == (200, 210, 220, 230, 240, 250)


def test_summarize_balancing_counts_empty_and_small_bins():
    table = summarize_balancing(RH, compute_bin_edges(RH, "rh"), 0)
    assert list(table["drawn"]) == [10_000, 10_000, 0, 10_000, 10_000]
    assert list(table["distinct"]) == [10_000, 3, 0, 200, 1]


def test_sample_balanced_indices_puts_supersaturation_in_last_bin():
    assert set(RH[sample_balanced_indices(RH, compute_bin_edges(RH, "rh"), 0)[4]]) == {104}
