"""`select`: mutual information and clusters on the training rows."""

import logging

import pandas as pd

from ..features.selection import select_features
from ..models.recipes import MODEL_CLASSES
from ..plotting.artifacts import render_figure_files
from ..plotting.selection import plot_feature_selection
from .options import SelectOptions
from .session import Session

logger = logging.getLogger(__name__)


def run_command(options: SelectOptions, session: Session) -> pd.DataFrame:
    table = session.read_table()
    threshold = MODEL_CLASSES[options.recipe](threshold=options.threshold).get_threshold()
    scores = select_features(table, target=table.target, threshold=threshold)
    kept = list(scores.index[scores["kept"]])
    session.run.log(
        params={"threshold": threshold, "features": ",".join(kept)},
        metrics={"candidates": len(scores), "kept_features": len(kept)},
    )
    figure = plot_feature_selection(scores, threshold=threshold, simulated=table.is_simulated)
    figure_files = render_figure_files({"fig2_selection": figure})
    session.run.log_artifacts({"selection.csv": session.mark_simulated(scores), **figure_files})
    logger.info("%s\n", scores.round(3).to_string())
    session.describe(f"Kept {len(kept)} of {len(scores)} features for {table.target}: {', '.join(kept)}.")
    return scores
