"""The model class of each recipe."""

from .kriging import KrigingModel
from .quantile import QuantileModel
from .regression import RegressionModel

MODEL_CLASSES: dict[str, type[RegressionModel]] = {"best": KrigingModel, "paper": QuantileModel}
