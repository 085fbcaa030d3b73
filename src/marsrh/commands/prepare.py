"""`prepare`: build one table from archive files and climate variables."""

import pandas as pd

from ..sources.preparation import build_prepared_table
from ..tracking.tables import describe_prepared_table, write_and_log_prepared_table
from .options import PrepareOptions
from .session import Session


def run_command(options: PrepareOptions, session: Session) -> pd.DataFrame:
    prepared = build_prepared_table(**{name: value for name, value in options if name != "output"})
    write_and_log_prepared_table(session.run, prepared, options.output)
    session.describe(*describe_prepared_table(prepared), f"Use it with data=runs:/{session.run.id}")
    return prepared.table
