"""The identity of a study: everything that determines a score, and nothing else."""

import hashlib
import json
from collections.abc import Mapping

from ..data.cleaning import CleanTable
from ..data.columns import SOLAR_FEATURES
from ..data.schema import compute_digest
from ..models.regression import RegressionModel
from .space import SearchSpace

type StudyIdentity = dict[str, str]  # a fingerprint for each aspect, keyed by its name in error messages


def compute_study_identity(
    rows: CleanTable,
    features: list[str],
    model: RegressionModel,
    spaces: Mapping[str, SearchSpace],
    sampler: str,
) -> StudyIdentity:
    """Fingerprint the training and validation `rows`, the search, and the parameters of all its models."""
    # Solar features follow from the time, and their last bit can differ between machines.
    used_columns = {"sol", "lmst", model.target, *features} - set(SOLAR_FEATURES)
    digest = compute_digest(rows.rows[[name for name in rows.rows if name in used_columns]])
    aspects = {
        "data": [digest, rows.is_simulated, rows.mission.name],
        "features": features,
        "target": model.target,
        "recipe": [model.recipe, model.get_balance()],
        "loss": model.loss,
        "seed": model.random_state,
        "space": {
            regressor: [[name, *map(float, values)] for name, values in space.items()]
            for regressor, space in spaces.items()
        },
        "sampler": sampler,
    }
    return {aspect: compute_fingerprint(value) for aspect, value in aspects.items()}


def compute_fingerprint(value: object) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of `value` as JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
