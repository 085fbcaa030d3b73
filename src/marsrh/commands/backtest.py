"""`backtest`: each Mars year, or forecasts from many origins, predicted from the earlier rows."""

import logging

import pandas as pd

from ..evaluation.backtest import build_baselines, compute_backtest
from ..evaluation.comparison import get_reference_model
from ..plotting.artifacts import render_figure_files
from ..plotting.backtest import build_backtest_figures
from ..plotting.backtest_text import format_backtest_finding, format_backtest_groups, format_backtest_tables
from ..tracking.logged_model import format_model_params
from ..tracking.markdown import format_list
from .options import BacktestOptions
from .session import Session

logger = logging.getLogger(__name__)


def run_command(options: BacktestOptions, session: Session) -> pd.DataFrame:
    table = session.read_table()
    tuned = session.load_tuned_hyperparameters()
    models = {regressor: options.build_model(regressor, tuned.get(regressor)) for regressor in options.model}
    all_models = models | build_baselines(table.target, options.horizon)
    result = compute_backtest(all_models, table, horizon=options.horizon, above=options.above)
    session.write_output(result.predictions, "predictions")
    logger.info("\n%s\n", format_backtest_tables(result))

    run = session.run
    tables = {"comparison.csv": result.comparison, "backtest.csv": result.breakdown}
    if result.peak_breakdown is not None:
        tables["peak_backtest.csv"] = result.peak_breakdown
    run.log_artifacts({name: session.mark_simulated(scores) for name, scores in tables.items()})
    run.log_artifacts(render_figure_files(build_backtest_figures(result)))
    run.log_metrics(result.compute_summary_metrics())
    for name, model in models.items():
        with run.open_child(f"{name} {options.recipe} backtest on {session.data_name}") as child:
            child.log(params=format_model_params(model), metrics=result.compute_run_metrics(name))
            child.describe(*format_backtest_groups(result, name))
    groups = format_backtest_groups(result, get_reference_model(result.comparison))
    run.describe(format_backtest_finding(result), format_list(groups[1:]), "backtest.csv has all scores.")
    return result.comparison
