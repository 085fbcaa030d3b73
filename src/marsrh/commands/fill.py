"""`fill`: a record with its gaps filled, and the scores of that on masked measurements."""

import pandas as pd

from ..evaluation.gap_validation import fill_and_validate_gaps
from ..plotting.analysis_text import format_absent_sols, format_row_counts
from ..plotting.artifacts import render_figure_files
from ..plotting.backtest import plot_gap_validation
from ..plotting.backtest_text import format_gap_validation
from ..plotting.record import plot_record, plot_record_map
from .options import FillOptions
from .session import Session


def run_command(options: FillOptions, session: Session) -> pd.DataFrame:
    table, model = session.read_table_and_optional_model()
    result = fill_and_validate_gaps(
        table,
        model=model,
        target=table.target,
        quantiles=options.quantiles,
        draw_count=options.draws,
        random_state=options.seed,
    )
    fill = result.fill
    params = {"features": ",".join(fill.model.features_), "seed": str(options.seed)}
    output = session.write_output(fill.table, "filled", provenance=params, includes_input=True)

    session.run.log(params=params, metrics=fill.row_counts | result.metrics)
    overall_score, *scores = format_gap_validation(result)
    session.describe(overall_score, *format_row_counts(fill.row_counts), format_absent_sols(table), *scores)
    figures = {}
    if len(result.scores):
        figures["gaps"] = plot_gap_validation(
            result.scores, target=table.target, simulated=table.is_simulated
        )
    if fill.row_counts["rows_measured"] or fill.row_counts["rows_filled"]:
        figures["record"] = plot_record(fill.table, target=table.target)
        figures["record_map"] = plot_record_map(fill.table, target=table.target)
    session.run.log_artifacts(
        {"check.csv": session.mark_simulated(result.scores), **render_figure_files(figures)}
    )
    return output
