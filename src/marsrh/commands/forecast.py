"""`forecast`: each coming sol's extremes, and the probabilities of passing thresholds."""

import logging

import pandas as pd

from ..analysis.forecast import build_forecast
from ..plotting.analysis_text import format_forecast, format_rows
from ..plotting.artifacts import render_figure_files
from ..plotting.forecast import plot_forecast
from .options import ForecastOptions
from .session import Session

logger = logging.getLogger(__name__)


def run_command(options: ForecastOptions, session: Session) -> pd.DataFrame:
    table, model = session.read_table_and_optional_model()
    result = build_forecast(
        table,
        model=model,
        draw_count=options.draws,
        random_state=options.seed,
        **{name: getattr(options, name) for name in ("horizon", "above", "below", "mcd", "quantiles")},
    )
    params = {
        "features": ",".join(result.model.features_),
        "seed": str(options.seed),
        "draws": str(options.draws),
    }
    output = session.write_output(result.table, "forecast", provenance=result.provenance | params)

    session.run.log(params=params, metrics=result.horizon_probabilities)
    logger.info("%s\n", format_rows(result.table))
    session.describe(*format_forecast(result))
    session.run.log_artifacts(
        render_figure_files({"forecast": plot_forecast(result.table, target=table.target)})
    )
    return output
