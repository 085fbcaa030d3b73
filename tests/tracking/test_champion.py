import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss

from marsrh.tracking.champion import (
    NO_VALIDATION_ROWS,
    VersionSummary,
    compute_pinball_loss,
    decide_promotion,
)

TAGS = {"target": "rh", "simulated": "false", "recipe": "best", "refit": "false", "data_digest": "a"}


def build_rows(error_std, sols=range(100), hours=(0, 6, 12, 18), interval_factor=1.28):
    """The errors are fixed normal draws times `error_std`, and the baseline's are those times 3."""
    rows = pd.MultiIndex.from_product([sols, hours], names=["sol", "lmst"]).to_frame(index=False)
    error = np.random.default_rng(0).normal(size=(1000, 24))[rows["sol"], rows["lmst"]]
    prediction = 30 + error_std * error
    half_width = interval_factor * error_std
    return rows.astype(float).assign(
        observed=30.0,
        prediction=prediction,
        p10=prediction - half_width,
        p90=prediction + half_width,
        baseline=30 + 3 * error,
    )


def build_predictions(error_std, sols, is_training_row):
    return build_rows(error_std, sols).drop(columns="baseline").assign(is_training_row=is_training_row)


def build_version(rows, **tags):
    rows = rows if isinstance(rows, pd.DataFrame) else build_rows(rows)
    return VersionSummary(TAGS | tags, rows, compute_pinball_loss(rows))


def is_promoted(*arguments):
    return decide_promotion(*arguments).should_promote


def test_compute_pinball_loss_matches_scikit_learn():
    rows = build_rows(2)
    levels = {"p10": 0.1, "prediction": 0.5, "p90": 0.9}
    losses = [mean_pinball_loss(rows["observed"], rows[name], alpha=level) for name, level in levels.items()]
    assert compute_pinball_loss(rows) == pytest.approx(np.mean(losses))


LATER_SOLS = range(200, 300)
PROMOTED = {
    "lower loss": (build_version(2), build_version(1.8)),
    "tie": (build_version(2), build_version(2)),
    "best after paper": (build_version(2, recipe="paper"), build_version(1)),
    "measured after simulated": (build_version(1, simulated="true"), build_version(2)),
    "other target": (build_version(1, target="ps"), build_version(2, recipe="paper")),
    "lower loss than a refit": (build_version(2, refit="true"), build_version(1)),
    "tie with a newer refit": (build_version(2), build_version(2, refit="true")),
    "failed champion": (build_version(9), build_version(build_rows(2, LATER_SOLS))),
}
NOT_PROMOTED = {
    "too narrow interval": (build_version(2), build_version(build_rows(1.8, interval_factor=0.1))),
    "paper after best": (build_version(2), build_version(1, recipe="paper")),
    "higher loss than paper": (build_version(1, recipe="paper"), build_version(2)),
    "simulated after measured": (build_version(9), build_version(1, simulated="true")),
    "tie with an older refit": (build_version(2, refit="true"), build_version(2)),
    "both failed": (build_version(9), build_version(build_rows(8, LATER_SOLS))),
    "no common sols": (build_version(2), build_version(build_rows(1, LATER_SOLS))),
    "few common sols": (build_version(2), build_version(build_rows(1, range(97, 300)))),
    "few common hours": (build_version(2), build_version(build_rows(1, hours=[12]))),
    "other observations": (build_version(2), build_version(build_rows(1).assign(observed=30.5))),
}


@pytest.mark.parametrize("case", PROMOTED)
def test_decide_promotion_promotes(case):
    assert is_promoted(*PROMOTED[case])


@pytest.mark.parametrize("case", NOT_PROMOTED)
def test_decide_promotion_keeps_the_champion(case):
    assert not is_promoted(*NOT_PROMOTED[case])


def test_decide_promotion_ignores_rows_that_only_one_version_has():
    with_easy_rows = build_version(pd.concat([build_rows(2.5), build_rows(0.01, range(100, 400))]))
    assert not is_promoted(build_version(2), with_easy_rows)
    assert is_promoted(with_easy_rows, build_version(2))


def test_decide_promotion_counts_training_rows_only_against_the_champion():
    champion = build_version(build_rows(1, range(500, 600)))
    challenger = build_version(2, data_digest="b")
    held_out = build_predictions(2.5, range(50), is_training_row=False)
    trained = build_predictions(0.1, range(50, 100), is_training_row=True)
    assert is_promoted(champion, challenger, pd.concat([held_out, trained]))
    assert not is_promoted(champion, challenger, build_predictions(2.5, range(100), is_training_row=True))
    assert is_promoted(champion, challenger, build_predictions(9, range(100), is_training_row=True))


@pytest.mark.parametrize(("error_std", "expected"), [(1, False), (2.5, True)])
def test_decide_promotion_uses_the_logged_loss_of_a_version_without_rows(error_std, expected):
    champion = VersionSummary(TAGS, NO_VALIDATION_ROWS, compute_pinball_loss(build_rows(error_std)))
    assert is_promoted(champion, build_version(2)) == expected


def test_decide_promotion_keeps_a_champion_without_tags_or_scores():
    assert not is_promoted(VersionSummary({}, NO_VALIDATION_ROWS, np.nan), build_version(2))
