import inspect

import pandas as pd
import pytest

import marsrh
from marsrh import InputError


def test_select_takes_a_dataframe_and_logs_the_table_of_the_library(store, small_table):
    result = marsrh.select(small_table)
    pd.testing.assert_frame_equal(result.table, marsrh.select_features(small_table))
    run = store.get_run(result.run_id)
    assert run.info.run_name == "select paper on DataFrame (simulated)"
    assert run.data.params["features"].split(",") == result.table.query("kept").index.tolist()
    logged = pd.read_csv(store.download_artifacts(result.run_id, "selection.csv"))
    assert logged["feature"].tolist() == result.table.index.tolist()
    assert logged["simulated"].all()
    assert store.list_artifacts(result.run_id, "figures")


def test_select_has_its_options_in_the_signature():
    assert list(inspect.signature(marsrh.select).parameters) == [
        "data",
        "mission",
        "target",
        "threshold",
        "recipe",
    ]


def test_select_raises_on_an_unknown_option():
    with pytest.raises(InputError, match="seed is not an option of select"):
        marsrh.select(seed=1)
