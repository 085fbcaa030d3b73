"""Rolling forecasts within one period of a backtest: from many origins, and of each sol's peak."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ..data.cleaning import CleanTable, concatenate_tables
from ..data.columns import RESERVED_COLUMNS
from ..data.schema import add_solar_features
from ..data.splits import RollingOriginSplit, has_sufficient_observations
from ..models.base import Model, clone_model
from ..models.kriging import KrigingModel
from ..models.posterior import Posterior
from .predictions import predict_for_scoring, score_distribution

MAX_ORIGIN_COUNT = 40  # in a period: in a Mars year, one every 17 sols
PEAK_DRAW_COUNT = 200  # the default of `compute_forecast`


@dataclass(frozen=True)
class ForecastScorer:
    """Scores forecasts of `horizon` sols. The other fields are those of `run_backtest`."""

    horizon: int
    quantiles: Sequence[float]
    above: Sequence[float]
    includes_peaks: bool

    def score(
        self, name: str, model: Model, split: RollingOriginSplit
    ) -> tuple[list[pd.DataFrame], list[pd.DataFrame]]:
        """Return predictions tables of the rows and of the peaks, for a model fitted on `split.train`."""
        record = concatenate_tables([split.train, split.test])
        origins = select_origins(split, self.horizon)
        peaks = build_peak_table(record) if self.includes_peaks else record[:0]
        if isinstance(model, KrigingModel):
            return self._score_posteriors(name, model, record, peaks, origins)
        row_predictions = self._score_marginals(name, model, record, origins)
        # Without a joint distribution a model has no peak, so it is fitted to the record of peaks itself.
        training_peaks = peaks[peaks.sol < split.test.sol[0]]
        if not has_sufficient_observations(training_peaks):
            return row_predictions, []
        peak_model = clone_model(model).fit(training_peaks)
        return row_predictions, self._score_marginals(name, peak_model, peaks, origins)

    def _iterate_windows(
        self, record: CleanTable, origins: np.ndarray
    ) -> Iterator[tuple[int, CleanTable, CleanTable]]:
        """Yield each origin, the rows up to it, and those within the horizon with their features removed."""
        known_columns = [name for name in record.rows if name in (*RESERVED_COLUMNS, record.target)]
        for origin in origins:
            start, stop = np.searchsorted(record.sol, [origin, origin + self.horizon], side="right")
            if start < stop:
                future_rows = record.rows.iloc[start:stop][known_columns].reindex(columns=record.rows.columns)
                yield origin, record[:start], replace(record, rows=future_rows)

    def _score_marginals(
        self, name: str, model: Model, record: CleanTable, origins: np.ndarray
    ) -> list[pd.DataFrame]:
        return [
            _add_origin(
                predict_for_scoring(
                    name, model, future, observations=past, quantiles=self.quantiles, above=self.above
                ),
                origin,
            )
            for origin, past, future in self._iterate_windows(record, origins)
        ]

    def _score_posteriors(
        self, name: str, model: KrigingModel, record: CleanTable, peaks: CleanTable, origins: np.ndarray
    ) -> tuple[list[pd.DataFrame], list[pd.DataFrame]]:
        """One conditioning step at each origin gives both the quantiles of the rows and the joint draws."""
        score = partial(score_distribution, name, quantiles=self.quantiles, above=self.above)
        row_predictions, peak_predictions = [], []
        for origin, past, future in self._iterate_windows(record, origins):
            posterior = model.condition(future, observations=past)
            scored = score(future, posterior.point, posterior.compute_quantiles)
            row_predictions.append(_add_origin(scored.assign(out_of_range=posterior.out_of_range), origin))
            if len(future_peaks := peaks[np.isin(peaks.sol, future.sol)]):
                draws = _sample_peaks(posterior, future.sol, model.random_state + origin)
                draws = draws[np.isin(np.unique(future.sol), future_peaks.sol)]
                scored = score(future_peaks, draws.mean(axis=1), partial(_compute_sample_quantiles, draws))
                peak_predictions.append(_add_origin(scored, origin))
        return row_predictions, peak_predictions


def select_origins(split: RollingOriginSplit, horizon: int) -> np.ndarray:
    """Return evenly spaced sols from which to forecast the test rows, starting with the last training sol.

    An origin is a measured sol, because `compute_forecast` starts from the latest measurement, and it has a
    test row within `horizon` sols.
    """
    sols = np.r_[split.train.sol[-1], np.unique(split.test.sol)]
    candidates = sols[:-1][np.diff(sols) <= horizon]
    indices = np.linspace(0, len(candidates) - 1, min(len(candidates), MAX_ORIGIN_COUNT))
    return candidates[indices.round().astype(int)]


def build_peak_table(measured: CleanTable) -> CleanTable:
    """Return a daily table of each sol's maximum, without sols that have fewer hours than the median sol."""
    by_sol = measured.rows.groupby("sol")
    hour_counts = (measured.rows["lmst"] // 1).groupby(measured.rows["sol"]).nunique()
    peak_index = by_sol[measured.target].idxmax()[hour_counts >= hour_counts.median()]
    rows = measured.rows.loc[peak_index].filter(["sol", measured.target, "mission", "simulated"])
    return replace(measured, rows=add_solar_features(rows))


def _sample_peaks(posterior: Posterior, sol: np.ndarray, random_state: int) -> np.ndarray:
    """The maximum of each draw on each distinct sol, as (sols, draws)."""
    starts = np.unique(sol, return_index=True)[1]
    chunks = posterior.iterate_draws(PEAK_DRAW_COUNT, int(random_state))
    return np.hstack([np.maximum.reduceat(draws, starts) for draws in chunks])


def _compute_sample_quantiles(draws: np.ndarray, levels: list[float]) -> np.ndarray:
    return np.quantile(draws, levels, axis=1).T


def _add_origin(predictions: pd.DataFrame, origin: int) -> pd.DataFrame:
    position = list(predictions.columns).index("observed")
    predictions.insert(position, "lead_sols", predictions["sol"] - origin)
    predictions.insert(position, "origin_sol", origin)
    return predictions
