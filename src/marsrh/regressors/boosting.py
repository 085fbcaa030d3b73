"""Gradient boosting with XGBoost: one booster for each output, stored as Universal Binary JSON."""

import math

import numpy as np

from .base import FitResult, FitTask, Parameters, RegressorOutput
from .losses import LOSS_QUANTILES

MAX_BOOSTING_ROUNDS = 500
EARLY_STOPPING_ROUNDS = 15


class XGBoostRegressor:
    """A booster. It uses one thread, so results do not depend on the machine; callers parallelise."""

    def __init__(self, parameters: Parameters) -> None:
        import xgboost

        self.booster = xgboost.Booster(model_file=bytearray(parameters["booster"].data))
        self.booster.set_param({"nthread": 1})

    @staticmethod
    def fit(task: FitTask) -> FitResult:
        import xgboost

        (loss,) = task.losses
        train = xgboost.QuantileDMatrix(*task.train, nthread=1)
        evaluation_sets = [(train, "train")]
        callbacks = []
        if task.validation is not None:
            evaluation_sets.append((xgboost.QuantileDMatrix(*task.validation, ref=train, nthread=1), "val"))
            callbacks.append(xgboost.callback.EarlyStopping(rounds=EARLY_STOPPING_ROUNDS, save_best=True))
        settings: dict = task.config.hyperparameters | {"seed": task.config.random_state, "nthread": 1}
        initial_booster = None
        if loss != "mse":
            # The quantile loss has only two gradients, so from a constant start a leaf whose residuals share
            # a sign is never split. Start from a fit of the mean: 3 / eta rounds cover 95 % of the distance.
            round_count = min(math.ceil(3 / settings["eta"]), MAX_BOOSTING_ROUNDS)
            initial_booster = xgboost.train(settings, train, round_count)
            settings |= {
                "objective": "reg:quantileerror",
                "quantile_alpha": LOSS_QUANTILES[loss],
                "eval_metric": "quantile",
            }
        metrics: dict[str, dict] = {}
        booster = xgboost.train(
            settings,
            train,
            task.iteration_count or MAX_BOOSTING_ROUNDS,
            xgb_model=initial_booster,
            evals=evaluation_sets,
            evals_result=metrics,
            callbacks=callbacks,
            verbose_eval=False,
        )
        history = {
            name: [rmse**2 for rmse in curves["rmse"]] if loss == "mse" else list(curves["quantile"])
            for name, curves in metrics.items()
        }
        return FitResult({"booster": np.frombuffer(booster.save_raw("ubj"), np.uint8)}, history)

    def predict(self, x: np.ndarray) -> RegressorOutput:
        return RegressorOutput(self.booster.inplace_predict(x).reshape(-1, 1), x[:, :0])
