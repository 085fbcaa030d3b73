"""The result of a trial, and the ranking of trials."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from .cross_validation import FOLD_COUNT, FoldScore
from .space import Point

TRIAL_STATES = ("complete", "pruned", "failed")  # in ranking order


@dataclass(frozen=True)
class TrialResult:
    """One point of a search space, scored on some or all folds. The field names are stored in runs."""

    model: str
    number: int  # from 0, within its model
    point: Point
    mse: list[float] = field(default_factory=list)  # by fold; NaN where a fit diverged
    seconds: float = 0.0  # summed over its fits

    def add_folds(self, futures: Sequence[Future[FoldScore]]) -> Self:
        """Wait for the scores of the next folds, and return a copy that includes them."""
        scores = [future.result() for future in futures]
        seconds = self.seconds + sum(score.seconds for score in scores)
        return replace(self, mse=self.mse + [score.mse for score in scores], seconds=seconds)

    @property
    def state(self) -> str:
        if any(map(math.isnan, self.mse)):
            return "failed"
        return "complete" if len(self.mse) == FOLD_COUNT else "pruned"

    @property
    def cv_mse(self) -> float:
        """The mean over all folds. NaN unless complete: means over different folds are not comparable."""
        return float(np.mean(self.mse)) if self.state == "complete" else math.nan

    @property
    def metrics(self) -> dict[str, float]:
        with np.errstate(over="ignore"):
            std = float(np.std(self.mse, ddof=1)) if self.state == "complete" else math.nan
        padded_mse = self.mse + [math.nan] * (FOLD_COUNT - len(self.mse))
        fold_metrics = {f"fold_{fold}_mse": mse for fold, mse in enumerate(padded_mse, 1)}
        return {"cv_mse": self.cv_mse, "cv_mse_std": std, **fold_metrics, "seconds": self.seconds}

    def format_summary(self, names: Sequence[str], mse_unit: str = "") -> str:
        """Format the score and the hyperparameters `names`."""
        values = [f"{name}={self.point[name]:g}" for name in names]
        mse = f"{self.cv_mse:.4g} {mse_unit}".rstrip()
        score = f"MSE {mse}, s.d. across folds {self.metrics['cv_mse_std']:.2g}"
        return ", ".join([score if self.state == "complete" else self.state, *values])


def sort_results(results: Sequence[TrialResult]) -> list[TrialResult]:
    """Sort complete trials by `cv_mse`, then pruned ones, then failed ones. Ties go to the lower number."""
    return sorted(results, key=lambda r: (TRIAL_STATES.index(r.state), np.nan_to_num(r.cv_mse), r.number))


def build_ranking(results_by_model: Mapping[str, Sequence[TrialResult]]) -> pd.DataFrame:
    """Build a table with one row for each trial of each model. Only complete trials have a `rank`."""
    rows = [
        {"model": model, "rank": rank, "trial": result.number, "state": result.state}
        | result.metrics
        | result.point
        for model, results in results_by_model.items()
        for rank, result in enumerate(sort_results(results), 1)
    ]
    integer_types = {name: "Int64" for row in rows for name, value in row.items() if isinstance(value, int)}
    ranking = pd.DataFrame(rows).astype(integer_types)
    return ranking.assign(rank=ranking["rank"].where(ranking["state"] == "complete"))
