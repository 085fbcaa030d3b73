"""`predict`: apply a stored model to a table."""

import pandas as pd

from ..plotting.text import format_quantity
from .options import PredictOptions
from .session import Session


def run_command(options: PredictOptions, session: Session) -> pd.DataFrame:
    uris = [options.model_uri] if options.model_uri else None
    table, [stored] = session.read_table_and_models(uris, allow_repeated_times=True)
    added = stored.model.predict(table, quantiles=options.quantiles)
    invalid_features = table.invalid_cells[table.invalid_cells["column"].isin(stored.model.features_)]
    added["out_of_range"] |= added.index.isin(invalid_features.index)  # the model saw these cells as missing
    joined = table.join_input(added)
    result = session.write_output(joined, "predictions", includes_input=True)
    predictions = joined["prediction"]
    counts = {
        "rows_without_prediction": predictions.isna().sum(),
        "rows_out_of_range": joined["out_of_range"].sum(),
    }
    session.run.log_metrics({"rows": len(joined), **counts})
    mean = format_quantity(predictions.mean(), table.target)
    session.describe(
        f"Mean predicted {table.target}: {mean}, in {predictions.count():,} rows, by {stored.label}.",
        "{:,} rows lack a feature, and so a prediction. {:,} are out of range.".format(*counts.values()),
    )
    return result
