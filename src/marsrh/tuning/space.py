"""Search spaces: the default grids, and the user's YAML file."""

import itertools
import math
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

import yaml

from ..exceptions import InputError
from ..models.regression import RegressionModel
from ..regressors.config import DEFAULT_HYPERPARAMETERS, validate_hyperparameters

type Point = dict[str, float]  # a value for each hyperparameter
type SearchSpace = dict[str, tuple[float, ...]]  # each hyperparameter's values, in ascending order

_NETWORK_GRID: SearchSpace = {
    "batch_size": (128, 256, 512),
    "learning_rate": (0.001, 0.003, 0.01),
    "dropout": (0.0, 0.1, 0.3),
}
DEFAULT_GRIDS: dict[str, SearchSpace] = {  # equally many points for each, so that the comparison is fair
    "vsn": {"encoding_size": (16, 32)} | _NETWORK_GRID,
    "mlp": {"mlp_dimension": (32, 128)} | _NETWORK_GRID,
    "xgboost": {
        "eta": (0.03, 0.1, 0.3),
        "max_depth": (3, 5, 7),
        "min_child_weight": (1.0, 10.0, 100.0),
        "subsample": (0.5, 0.9),
    },
}
MAX_POINT_COUNT = 10_000
MAX_GRID_FILE_BYTES = 100_000


def count_points(space: SearchSpace) -> int:
    return math.prod(map(len, space.values()))


def generate_points(space: SearchSpace) -> Iterator[Point]:
    """Yield every point. Width and batch size vary slowest, so that each pair of them is compiled once."""
    return (dict(zip(space, values, strict=True)) for values in itertools.product(*space.values()))


def list_searched_names(space: SearchSpace) -> list[str]:
    return [name for name, values in space.items() if len(values) > 1]


def build_search_spaces(
    models: Sequence[RegressionModel], grid_path: str | Path | None = None
) -> dict[str, SearchSpace]:
    """Build the search space of each model.

    Parameters
    ----------
    models : sequence of RegressionModel
        Unfitted models with regressors of `DEFAULT_GRIDS`. Their own `hyperparameters` are held fixed.
    grid_path : path, optional
        A YAML file whose values replace the default grids.

    Returns
    -------
    dict
        By regressor, the values of every hyperparameter. One that is not searched has a single value.
    """
    grids = DEFAULT_GRIDS
    if grid_path:
        try:
            grids = grids | _read_grids(Path(grid_path), [model.regressor for model in models])
        except InputError as error:
            raise InputError(f"grid: {grid_path}: {error}") from None
    spaces = {}
    for model in models:
        fixed_names = model.hyperparameters or ()
        searched = {
            name: values for name, values in grids[model.regressor].items() if name not in fixed_names
        }
        spaces[model.regressor] = {
            name: (value,) for name, value in model.get_hyperparameters().items()
        } | searched
    return spaces


class _TextLoader(yaml.BaseLoader):
    """Builds only strings, lists and dicts. `safe_load` reads 064 as 52, and ignores a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        mapping = super().construct_mapping(node, deep)
        mapping = {str(key).lower().replace("-", "_"): value for key, value in mapping.items()}
        if len(mapping) < len(node.value):
            raise InputError(f"a key appears twice among {', '.join(map(str, mapping))}.")
        return mapping


def _read_grids(path: Path, regressors: list[str]) -> dict[str, SearchSpace]:
    """Return the grids of those `regressors` that the file has values for."""
    if path.stat().st_size > MAX_GRID_FILE_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_GRID_FILE_BYTES:,} bytes.")
    try:
        entries = yaml.load(path.read_bytes(), _TextLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"the file is not YAML: {error}") from None
    shared_grid = _parse_section(entries, regressors, subsections=DEFAULT_GRIDS)
    sections = {name: _parse_section(entries[name], [name]) for name in DEFAULT_GRIDS if name in entries}
    grids = {}
    for regressor in regressors:
        grid = {name: shared_grid[name] for name in DEFAULT_HYPERPARAMETERS[regressor] if name in shared_grid}
        grid |= sections.get(regressor, {})
        if (point_count := count_points(grid)) > MAX_POINT_COUNT:
            raise InputError(f"{regressor} has {point_count:,} points, and the limit is {MAX_POINT_COUNT:,}.")
        if grid:
            grids[regressor] = grid
    if not grids:
        raise InputError(f"the file has no values for model={','.join(regressors)}.")
    return grids


def _parse_section(entries: object, regressors: list[str], subsections: Container[str] = ()) -> SearchSpace:
    if not (isinstance(entries, dict) and entries):
        raise InputError("expected lines such as `learning_rate: [0.001, 0.01]`.")
    regressor_by_name = {
        name: regressor for regressor in regressors for name in DEFAULT_HYPERPARAMETERS[regressor]
    }
    regressor_by_name.pop("members", None)  # a fold fits one member, so every value would score the same
    space = {}
    for name, entry in entries.items():
        if name in subsections:
            continue
        if name not in regressor_by_name:
            raise InputError(
                f"'{name}' cannot be searched for model={','.join(regressors)}. "
                f"Valid names: {', '.join(regressor_by_name)}."
            )
        texts = entry if isinstance(entry, list) else [entry]
        if not texts or not all(isinstance(text, str) for text in texts):
            raise InputError(f"'{name}' has no values: expected a single value or a list of them.")
        space[name] = tuple(sorted({_parse_value(regressor_by_name[name], name, text) for text in texts}))
    return space


def _parse_value(regressor: str, name: str, text: str) -> float:
    try:
        value: object = float(text)
    except ValueError:
        value = text  # which the validation rejects, with the valid range
    return validate_hyperparameters(regressor, {name: value})[name]
