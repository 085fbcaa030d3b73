import numpy as np
import pytest

from marsrh.models.transform import BoundedTransform

TIME = np.arange(4000) + 0.5
LEVEL = 30 * (1.02 + np.sin(TIME / 100))
NOISE = np.random.default_rng(0).normal(size=len(TIME))


@pytest.mark.parametrize("noise_std", [0.1 * LEVEL, 0.05 * (10 + LEVEL), np.full(len(TIME), 0.1)])
def test_fit_stabilizes_the_variance(noise_std):
    y = (LEVEL + noise_std * NOISE).clip(0)
    transform = BoundedTransform.fit(TIME, y, "vapour")
    errors = transform.transform(y) - transform.transform(LEVEL)
    assert errors[LEVEL > 50].std() == pytest.approx(errors[(LEVEL > 3) & (LEVEL < 8)].std(), rel=0.35)


@pytest.mark.parametrize("target", ["rh", "vapour", "frost_margin"])
def test_inverse_transform_restores_the_target(target):
    y = LEVEL * np.exp(0.1 * NOISE)
    transform = BoundedTransform.fit(TIME, y, target)
    assert transform.inverse_transform(transform.transform(y)) == pytest.approx(y)


@pytest.mark.parametrize("outlier", [-5, -0.01, 0, 149])
def test_fit_ignores_one_outlier(outlier):
    y = LEVEL * np.exp(0.1 * NOISE)
    expected = BoundedTransform.fit(TIME, y, "rh").low_offset
    assert BoundedTransform.fit(TIME, np.r_[outlier, y[1:]], "rh").low_offset == pytest.approx(
        expected, rel=0.01
    )


@pytest.mark.parametrize(
    ("target", "y", "expected"),
    [
        ("rh", LEVEL, [0, 100]),
        ("brine_possible", (NOISE > 2) * 1.0, [0, 1]),
        ("frost_margin", LEVEL, [-500, 500]),
        ("anomaly", NOISE, [-500, 500]),
    ],
)
def test_inverse_transform_takes_its_bounds_from_the_registry(target, y, expected):
    transform = BoundedTransform.fit(TIME, y, target)
    assert transform.inverse_transform(np.array([-500.0, 500.0])).tolist() == expected
