"""`summary`: means, extremes, time beyond thresholds and trends, with intervals."""

import logging

import pandas as pd

from ..analysis.summary import compute_summary
from ..analysis.trend import build_trend_metrics
from ..plotting.analysis_text import format_row_counts, format_rows, format_summary
from ..plotting.artifacts import render_figure_files
from ..plotting.summary import plot_anomaly_map, plot_summary, plot_trend
from .options import SummaryOptions
from .session import Session

logger = logging.getLogger(__name__)


def run_command(options: SummaryOptions, session: Session) -> pd.DataFrame:
    table, model = session.read_table_and_optional_model()
    names = ("by", "above", "below", "sols", "ls", "lmst", "anomaly", "gain_uncertainty", "predictors")
    result = compute_summary(
        table,
        model=model,
        quantiles=options.quantiles,
        draw_count=options.draws,
        random_state=options.seed,
        **{name: getattr(options, name) for name in names},
    )
    params = {
        "features": ",".join(result.model.features_),
        "seed": str(options.seed),
        "draws": str(options.draws),
    }
    provenance = params | {"window": result.window.format_ranges() or "none"}
    output = session.write_output(result.table, "summary", provenance=provenance, dimensions=result.keys)

    session.run.log(params=params, metrics=result.row_counts | build_trend_metrics(result.trend))
    logger.info("%s\n", format_rows(result.table))
    session.describe(*format_summary(result), *format_row_counts(result.row_counts))
    figures = {
        "summary": plot_summary(result.table, target=table.target),
        "trend": plot_trend(result.trend, result.years, target=table.target),
        "seasons": plot_summary(result.seasons.query("statistic == 'mean'"), target=table.target),
        "anomalies": plot_anomaly_map(result.compute_anomaly_map(), target=table.target),
    }
    session.run.log_artifacts({"trend.csv": result.trend, **render_figure_files(figures)})
    return output
