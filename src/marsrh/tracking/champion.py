"""The two rules by which a version replaces a champion. Neither uses test rows.

1. The higher rank wins: see `RANK_REASONS`.
2. At equal rank, the lower mean pinball loss on common validation rows wins, but the recipe `paper` never
   replaces `best`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

MAX_MSE_RATIO = 2  # to the baseline's; a model above it has failed to train, or does not apply to the table
MIN_COMMON_SOL_SHARE = 0.1  # of the challenger's validation sols
MIN_COMMON_ROW_SHARE = 0.5  # of either table's rows on the common sols
TIE_TOLERANCE = 1e-4  # relative; above the rounding error of single precision
ROW_KEY = ["sol", "lmst", "observed"]  # identifies a row across tables
QUANTILE_LEVELS = {"p10": 0.1, "prediction": 0.5, "p90": 0.9}
NO_PREDICTIONS = pd.DataFrame(columns=[*ROW_KEY, *QUANTILE_LEVELS], dtype=float).assign(is_training_row=False)
NO_VALIDATION_ROWS = pd.DataFrame(columns=[*ROW_KEY, *QUANTILE_LEVELS, "baseline"], dtype=float)
RANK_REASONS = (  # from the most to the least significant
    "the champion predicts another target",
    "a model of measurements outranks one of simulated data",
    f"only one of them has an MSE within {MAX_MSE_RATIO} times the log climatology's",
)


@dataclass(frozen=True)
class VersionSummary:
    tags: Mapping[str, str]
    validation_rows: pd.DataFrame  # predicted out of sample; empty for a version of release 0.1.0
    pinball_loss: float  # on all its validation rows


class Decision(NamedTuple):
    should_promote: bool
    reason: str


def compute_pinball_loss(rows: pd.DataFrame) -> float:
    """Return the mean pinball loss over P10, the prediction as the median, and P90."""
    levels = np.array(list(QUANTILE_LEVELS.values()))
    errors = rows[["observed"]].to_numpy() - rows[list(QUANTILE_LEVELS)].to_numpy()
    return float(np.maximum(levels * errors, (levels - 1) * errors).mean())


def compare_ranks(
    champion: VersionSummary, challenger: VersionSummary, champion_predictions: pd.DataFrame = NO_PREDICTIONS
) -> Decision | None:
    """Apply rule 1. Return None if the ranks are equal."""
    baseline = challenger.validation_rows[[*ROW_KEY, "baseline"]]
    champion_on_new_rows = champion_predictions.merge(baseline, on=ROW_KEY)
    target = challenger.tags["target"]
    champion_rank = _compute_rank(champion.tags, target, champion.validation_rows, champion_on_new_rows)
    challenger_rank = _compute_rank(challenger.tags, target, challenger.validation_rows)
    for champion_value, challenger_value, reason in zip(
        champion_rank, challenger_rank, RANK_REASONS, strict=True
    ):
        if champion_value != challenger_value:
            return Decision(challenger_value, reason)
    return None


def decide_promotion(
    champion: VersionSummary, challenger: VersionSummary, champion_predictions: pd.DataFrame = NO_PREDICTIONS
) -> Decision:
    """Decide whether `challenger` replaces `champion`.

    `champion_predictions` are those of the challenger's validation rows, without the champion's test rows.
    The ones that it was trained on favour it, and so count for its rank but not for its loss.
    """
    if decision := compare_ranks(champion, challenger, champion_predictions):
        return decision
    if (champion.tags.get("recipe"), challenger.tags["recipe"]) == ("best", "paper"):
        return Decision(False, "the recipe paper never replaces best")

    is_same_table = champion.tags.get("data_digest") == challenger.tags["data_digest"]
    if champion.validation_rows.empty and is_same_table:
        champion_loss = champion.pinball_loss
        challenger_loss = challenger.pinball_loss
        compared_rows = "the same table's validation rows"
    else:
        held_out = champion_predictions[~champion_predictions["is_training_row"]]
        common = _align_rows(pd.concat([champion.validation_rows, held_out]), challenger.validation_rows)
        if not common:
            return Decision(False, "the two have too few rows in common that neither was trained on")
        champion_loss, challenger_loss = map(compute_pinball_loss, common)
        compared_rows = f"the same {len(common[0]):,} validation rows"

    if not np.isclose(challenger_loss, champion_loss, rtol=TIE_TOLERANCE, atol=0):
        losses = f"{challenger_loss:.4g} against the champion's {champion_loss:.4g}"
        return Decision(
            challenger_loss < champion_loss, f"its mean pinball loss is {losses}, on {compared_rows}"
        )
    if (champion.tags.get("refit"), challenger.tags["refit"]) == ("true", "false"):
        return Decision(False, "the two score the same, and the champion was then fitted on all rows")
    return Decision(True, f"the two score the same on {compared_rows}, and the newer one wins")


def _compute_rank(
    tags: Mapping[str, str], target: str, *scored_rows: pd.DataFrame
) -> tuple[bool, bool, bool]:
    return (
        tags.get("target", target) == target,
        tags.get("simulated") != "true",
        not any(map(_exceeds_mse_limit, scored_rows)),
    )


def _exceeds_mse_limit(rows: pd.DataFrame) -> bool:
    mse = rows[["prediction", "baseline"]].sub(rows["observed"], axis=0).pow(2).mean()
    return bool(mse["prediction"] > MAX_MSE_RATIO * mse["baseline"])


def _align_rows(champion_rows: pd.DataFrame, challenger_rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Each one's predictions of the common rows, or nothing if those do not represent both tables."""
    tables = [
        rows.drop_duplicates(ROW_KEY).set_index(ROW_KEY).sort_index()
        for rows in (champion_rows, challenger_rows)
    ]
    common_index = tables[0].index.intersection(tables[1].index)
    common_sols = common_index.unique("sol")
    row_count = max(table.index.isin(common_sols, level="sol").sum() for table in tables)
    has_enough_sols = len(common_sols) >= max(1, MIN_COMMON_SOL_SHARE * challenger_rows["sol"].nunique())
    if not has_enough_sols or len(common_index) < MIN_COMMON_ROW_SHARE * row_count:
        return []
    return [table.loc[common_index].reset_index() for table in tables]
