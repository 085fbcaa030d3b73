import subprocess
import sys

import numpy as np
import pytest

from marsrh.features.perturbation import compute_perturbation_effects
from marsrh.regressors import xla
from marsrh.regressors.architectures import VSN, compute_outputs, initialize_parameters
from marsrh.regressors.config import DEFAULT_HYPERPARAMETERS, RegressorConfig
from marsrh.regressors.ensemble import fit_ensemble
from marsrh.regressors.training import compute_permutation_effects


def test_compute_permutation_effects_matches_full_forward_passes():
    rng = np.random.default_rng(0)
    parameters = initialize_parameters(VSN.get_shapes(4, 8, 3), rng)
    x = rng.normal(size=(300, 4)).astype(np.float32)
    order = rng.permutation(len(x))
    expected = compute_perturbation_effects(
        lambda rows: compute_outputs(VSN, parameters, rows)[0], x, x[order], np.eye(4, dtype=bool)
    )
    assert compute_permutation_effects(parameters, x.T, order) == pytest.approx(expected, abs=1e-5)


def test_train_network_shares_program_across_small_folds_losses_and_rates(monkeypatch):
    networks = set()
    get_network = xla.get_compiled_network

    def record_network(*args, **kwargs):
        networks.add(network := get_network(*args, **kwargs))
        return network

    monkeypatch.setattr(xla, "get_compiled_network", record_network)
    x = np.random.default_rng(0).normal(size=(100, 2))
    for row_count, dropout, loss in [(70, 0.1, "mse"), (75, 0.3, "mae")]:
        hyperparameters = DEFAULT_HYPERPARAMETERS["mlp"] | {"max_epochs": 2, "dropout": dropout, "members": 2}
        config = RegressorConfig("mlp", hyperparameters, limit_epoch_rows=True)
        train = x[:row_count]
        ensemble = fit_ensemble(config, train, train[:, 0], losses=[(loss,)], validation_set=(x, x[:, 0]))
        assert np.mean((ensemble.predict_point(x) - x[:, 0]) ** 2) < 0.1
    assert len(networks) == 1


def test_importing_xla_leaves_environment_unchanged():
    script = (
        "import os; original = dict(os.environ); import marsrh.regressors.xla; assert os.environ == original"
    )
    subprocess.run([sys.executable, "-c", script], check=True, env={})
