"""`evaluate`: scores and figures of stored models on a table."""

import pandas as pd

from ..evaluation.holdout import evaluate_models
from .options import EvaluateOptions
from .reporting import HoldoutReporter
from .session import Session


def run_command(options: EvaluateOptions, session: Session) -> pd.DataFrame:
    table, stored_models = session.read_table_and_models(options.model_uri, allow_transfer=True)
    stored_by_name = {stored.model.regressor: stored for stored in stored_models}
    if len(stored_by_name) < len(stored_models):  # versions tell two models of one regressor apart
        stored_by_name = {stored.label: stored for stored in stored_models}
    models = {name: stored.model for name, stored in stored_by_name.items()}
    reporter = HoldoutReporter(session, stored_by_name)
    result = evaluate_models(models, table, on_evaluation=reporter.log_model)

    is_transfer = "Transfer" in result.caveats
    title = f"evaluate {', '.join(models)} on {session.data_name}" + (" (transfer)" if is_transfer else "")
    session.run.set_title(title)
    session.run.set_tags({"transfer": str(is_transfer).lower()})
    if result.part == "trained":
        title += " (rows that the models have seen)"
    session.run.describe(*reporter.log_result(result, title))
    return result.comparison
