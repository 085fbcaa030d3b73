import numpy as np

from marsrh.models.calibration import compute_distances


def test_compute_distances_is_to_the_nearest_observation():
    assert compute_distances(np.array([1.0, 6]), np.array([0.0, 1, 2, 5, 6, 9])).tolist() == [
        1,
        0,
        1,
        1,
        0,
        3,
    ]
