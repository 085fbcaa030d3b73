"""Champions among fitted models."""

import uuid

import mlflow
import numpy as np
import pandas as pd
import pytest

from marsrh import KrigingModel
from marsrh.data.cleaning import clean_table


@pytest.fixture
def target():
    """Each test has its own target, and so its own registered model."""
    return f"y{uuid.uuid4().hex[:8]}"


@pytest.fixture
def train_version(module_store, train_and_register, target):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sol": range(1500), "x": rng.normal(size=1500), "noise": rng.normal(size=1500)})
    table[target] = 30 + 4 * table["x"] + rng.normal(0, 0.5, 1500)

    def train_version(sol_count, feature, refit=False, mission=None):
        """The feature `x` explains the target, and `noise` does not."""
        cleaned = clean_table(table[:sol_count].assign(simulated=True), target=target, mission=mission)
        train_and_register([KrigingModel("linear", target=target, features=[feature])], cleaned, refit)
        return module_store.search_model_versions(order_by=["creation_timestamp DESC"])[0]

    return train_version


def test_register_models_compares_tables_without_training_or_test_rows(train_version, target):
    first = train_version(1000, "noise")
    assert first.name == f"mars-{target}-linear"
    assert "as there was none" in first.tags["verdict"]
    verdict = train_version(1500, "x").tags["verdict"]
    assert "took the alias from version 1" in verdict
    assert "the same 200 validation rows" in verdict  # sols 900 to 1199, without the test sols 800 to 999
    assert "too few rows in common" in train_version(1000, "x").tags["verdict"]


def test_register_models_judges_a_refitted_version_by_the_fit_before(train_version):
    refitted = train_version(300, "x", refit=True)
    assert refitted.tags["refit"] == "true"
    assert "Fitted again" in refitted.description
    verdict = train_version(300, "x").tags["verdict"]
    assert "score the same, and the champion was then fitted on all rows" in verdict


def test_register_models_requires_the_mission_column_for_another_mission(train_version, target):
    train_version(300, "x", mission="insight")
    model = mlflow.pyfunc.load_model(f"models:/mars-insight-{target}-linear@champion")
    assert model.metadata.metadata["input_columns"] == ["sol", "mission", "x"]
    assert model.predict(model.input_example)["prediction"].notna().all()
    with pytest.raises(ValueError, match="fitted on insight"):
        model.predict(model.input_example.assign(mission="phoenix"))
