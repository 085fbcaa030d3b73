"""`train`: select features, fit, score, explain and register."""

import pandas as pd

from ..evaluation.holdout import run_holdout
from ..tracking.holdout import register_models
from .options import TrainOptions
from .reporting import HoldoutReporter
from .session import Session


def run_command(options: TrainOptions, session: Session) -> pd.DataFrame:
    table = session.read_table()
    tuned = session.load_tuned_hyperparameters()
    models = {regressor: options.build_model(regressor, tuned.get(regressor)) for regressor in options.model}
    reporter = HoldoutReporter(session)
    result = run_holdout(models, table, refit=options.refit, on_evaluation=reporter.log_model)
    session.run.log_params({"features": ",".join(result.evaluations[options.model[0]].model.features_)})
    paragraphs = reporter.log_result(result, f"train {options.recipe} on {session.data_name}")
    session.run.describe(*paragraphs, register_models(session.run, result, reporter.child_runs))
    return result.comparison
