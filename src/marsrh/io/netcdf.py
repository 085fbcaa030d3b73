"""Tables as NetCDF-4 files that follow the CF conventions.

An ordinary table lies along the dimension `row`. A summary lies on a grid of its groups, with one variable
for each statistic and quantile. The global attribute `columns` maps variables to the table's column names.
"""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import xarray

from ..data.schema import get_time
from ..data.validation import parse_table
from ..data.water import is_below_detection_limit
from ..exceptions import InputError
from ..mars import clock, sun
from ..mars.missions import CURIOSITY, MISSIONS, Mission
from .attributes import (
    UNCERTAINTY_FLAG_ATTRIBUTES,
    build_file_attributes,
    build_statistic_attributes,
    build_variable_attributes,
    make_cf_name,
)
from .limits import validate_shape

_UNCERTAINTY_FLAG = "rh_below_uncertainty"
_GROUP_KEYS = ("mars_year", "sol", "ls", "lmst", "ltst")
_STATISTIC_COLUMN = re.compile(r"value|p[\d.]+")


def write_netcdf(
    table: pd.DataFrame, path: Path, provenance: dict[str, str], dimensions: Sequence[str] | None
) -> None:
    """Write `table`. The parameters are those of `write_table`."""
    target = provenance.get("target") or _infer_target(table)
    options: dict = {"target": target, "columns": [], "mission": provenance.get("mission"), "is_quiet": True}
    metadata_names = [name for name in table.columns if name.strip().lower() in ("mission", "simulated")]
    parsed = parse_table(table[metadata_names], has_time=False, **options)
    mission = MISSIONS[parsed["mission"].cat.categories[0]] if "mission" in parsed else None
    is_simulated = provenance.get("simulated", "").lower() == "true"
    is_simulated |= "simulated" in parsed and bool(parsed["simulated"].any())
    columns = table.drop(columns=[name for name in table.columns if name.strip().lower() == "mission"])

    if {"statistic", "value"} <= set(table) and len(table):
        if dimensions is None:
            dimensions = [name for name in table.loc[:, :"statistic"].columns if name in _GROUP_KEYS]
        dataset, column_names = _build_summary_dataset(columns, dimensions, target, mission or CURIOSITY)
    else:
        with suppress(InputError):  # a table without a time has no time coordinates
            parsed = parse_table(table, **options)
        dataset, column_names = _build_row_dataset(columns, parsed, target, mission or CURIOSITY)

    for name, variable in dataset.variables.items():
        if "origin" not in variable.attrs:
            column_name = column_names.get(str(name), str(name))
            is_numeric = variable.dtype.kind in "fiu"
            variable.attrs |= build_variable_attributes(
                column_name, target, table.columns, is_simulated, is_numeric
            )
        if name in dataset.dims:
            variable.encoding["_FillValue"] = None  # CF forbids one in a coordinate variable
    attributes = dataset.attrs | build_file_attributes(provenance, target, mission, is_simulated)
    dataset.attrs = {make_cf_name(key, set()): value for key, value in attributes.items()}
    dataset.attrs["columns"] = json.dumps(column_names, ensure_ascii=False)
    dataset.to_netcdf(path, engine="netcdf4")


def read_netcdf(path: Path) -> tuple[pd.DataFrame, dict]:
    """Return the table in a NetCDF file, and the file's global attributes."""
    with xarray.open_dataset(path, engine="netcdf4", decode_timedelta=False) as dataset:
        attributes = dict(dataset.attrs)
        is_own_file = "marsrh" in str(attributes.get("history"))
        column_names = json.loads(attributes.get("columns", "{}")) if is_own_file else {}
        row_sizes = [size for name, size in dataset.sizes.items() if name != "draw"]
        validate_shape(path, math.prod(row_sizes), len(dataset.variables) + dataset.sizes.get("draw", 0))
        if any("statistic" in variable.attrs for variable in dataset.values()):
            table = _read_summary(dataset, column_names)
        else:
            table = _read_rows(dataset, column_names, path)
    if attributes.get("mission") in MISSIONS and "mission" not in table:
        table["mission"] = attributes["mission"]
    if attributes.get("simulated") == "true" and "simulated" not in table:
        table["simulated"] = True
    return table, attributes


def _infer_target(table: pd.DataFrame) -> str:
    filled_names = [name for name in table.columns if name.endswith("_filled") and name != "is_filled"]
    return filled_names[0].removesuffix("_filled") if len(filled_names) == 1 else "rh"


def _build_time_coordinates(sol: xarray.DataArray, time: xarray.DataArray, mission: Mission) -> dict:
    """Return the coordinates that follow from the time. On a grid, the season lies along `sol` alone."""
    season = sun.compute_season(time if sol.dims == ("row",) else sol + 0.5, mission)
    time_attributes = {"standard_name": "time", "long_name": "Time (UTC)", "origin": "computed"}
    return {
        "sol": sol,
        "mars_year": (sol.dims, season.mars_year),
        "ls": (sol.dims, season.ls),
        "time": (time.dims, clock.convert_time_to_utc(time, mission), time_attributes),
    }


def _get_array(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "O":
        return column.to_numpy(object, na_value="")
    if column.dtype.kind == "M":
        return column.to_numpy("M8[us]")
    if column.dtype.kind in "fiub" and column.hasnans:  # nullable types have no NumPy equivalent
        return column.to_numpy(float, na_value=np.nan)
    return column.to_numpy()


def _build_row_dataset(
    table: pd.DataFrame, parsed: pd.DataFrame, target: str, mission: Mission
) -> tuple[xarray.Dataset, dict[str, str]]:
    """Return the dataset, and the column name of each variable."""
    coordinates: dict = {}
    if "sol" in parsed:
        sol = xarray.DataArray(parsed["sol"].to_numpy(), dims="row")
        coordinates = _build_time_coordinates(sol, xarray.DataArray(get_time(parsed), dims="row"), mission)
    if "lmst" in parsed and "lmst" not in table:
        coordinates["lmst"] = ("row", parsed["lmst"].to_numpy())
    draw_names = [name for name in table.columns if re.fullmatch(rf"{re.escape(target)}_draw_\d+", name)]
    if draw_names:
        coordinates["draw"] = (
            "draw",
            1 + np.arange(len(draw_names)),
            {"long_name": "Draw", "origin": "computed"},
        )
    dataset = xarray.Dataset(coords=coordinates)

    variables: dict = {}
    column_names = {}
    for name in table.columns.drop(draw_names[1:]):
        is_draws = name in draw_names
        values = table[draw_names].to_numpy(float).T if is_draws else _get_array(table[name])
        name = f"{target}_draws" if is_draws else name
        if name in coordinates and np.array_equal(values, dataset[name]):
            column_names[name] = name
        else:
            used_names = {"row", *coordinates, *variables, *table.columns.drop(name, errors="ignore")}
            variable_name = make_cf_name(name, used_names)
            variables[variable_name] = (("draw", "row") if is_draws else "row", values)
            column_names[variable_name] = name
    if target == "rh" and (flag := _flag_uncertain_rows(table, parsed, mission)) is not None:
        variables[make_cf_name(_UNCERTAINTY_FLAG, set(variables))] = (
            "row",
            flag,
            UNCERTAINTY_FLAG_ATTRIBUTES,
        )
    return dataset.assign(variables), column_names


def _flag_uncertain_rows(table: pd.DataFrame, parsed: pd.DataFrame, mission: Mission) -> np.ndarray | None:
    """Flag the best humidity of each row: the filled, else the measured, else the predicted one."""
    numbers = {
        str(name).strip().lower(): column for name, column in table.items() if column.dtype.kind in "fi"
    }
    if "rh" in parsed:
        numbers["rh"] = parsed["rh"]
    candidates = [numbers[name] for name in ("rh_filled", "rh", "prediction") if name in numbers]
    if not candidates:
        return None
    rh = candidates[0].fillna(candidates[-1]).to_numpy(float, na_value=np.nan)
    uncertainty = np.asarray(numbers.get("rh_uncertainty", np.nan), float)
    return np.where(np.isnan(uncertainty), is_below_detection_limit(rh, mission), rh < uncertainty)


def _build_summary_dataset(
    table: pd.DataFrame, dimensions: Sequence[str], target: str, mission: Mission
) -> tuple[xarray.Dataset, dict[str, str]]:
    """Return a grid with NaN for absent groups, and the table's column names."""
    column_names = {name: name for name in table.columns}
    implied_keys = ["mars_year", "ls"] if "sol" in dimensions else []
    keys = [name for name in dimensions if name not in (*implied_keys, "statistic")]
    if not set(keys) <= set(table) or table.duplicated([*keys, "statistic"]).any():
        raise InputError(f"dimensions={list(dimensions)} must be the columns that the summary is grouped by.")
    implied_keys = [name for name in implied_keys if name in table]
    table = table.drop(columns="simulated", errors="ignore")
    table = table.set_index(keys) if keys else table.set_axis(pd.Index([0] * len(table), name="group"))
    text_names = [name for name in table.columns.drop("statistic") if table[name].dtype.kind == "O"]
    constant_names = [name for name in text_names if table[name].nunique(dropna=False) == 1]
    numeric_names = table.columns.drop(["statistic", *text_names])
    groups = table[numeric_names].groupby(level=table.index.names)
    is_shared = groups.nunique(dropna=False).max() <= 1
    shared_names = [
        name for name in numeric_names if is_shared[name] and not _STATISTIC_COLUMN.fullmatch(name)
    ]

    wide = {name: groups[name].first() for name in shared_names}
    attributes = {}
    for statistic, rows in table.groupby("statistic", sort=False):
        texts = {
            name: "; ".join(rows[name].dropna().unique()) for name in text_names if name not in constant_names
        }
        for name in numeric_names.drop(shared_names):
            variable_name = str(statistic) if name == "value" else f"{statistic}_{name}"
            variable_name = make_cf_name(variable_name, {*keys, *wide})
            wide[variable_name] = rows[name]
            attributes[variable_name] = build_statistic_attributes(str(statistic), name, target) | texts
    dataset = pd.DataFrame(wide).to_xarray()
    dataset = dataset if keys else dataset.squeeze("group", drop=True)
    if "lmst" in keys and dataset["lmst"].isin(range(24)).all():
        dataset = dataset.reindex(lmst=np.arange(24))
    if "sol" in keys:
        dataset = dataset.reindex(sol=np.arange(dataset["sol"].min(), dataset["sol"].max() + 1))
        time = dataset["sol"] + (dataset["lmst"] / 24 if "lmst" in keys else 0.5)
        coordinates = _build_time_coordinates(dataset["sol"], time, mission)
        dataset = dataset.drop_vars(implied_keys).assign_coords(coordinates)
    for name, variable_attributes in attributes.items():
        dataset[name].attrs = variable_attributes
    if target == "rh" and "mean" in attributes:
        flag_attributes = UNCERTAINTY_FLAG_ATTRIBUTES | {
            "long_name": "The mean is under the sensor's uncertainty"
        }
        flag = is_below_detection_limit(dataset["mean"], mission)
        dataset[_UNCERTAINTY_FLAG] = (dataset["mean"].dims, flag, flag_attributes)
    dataset.attrs = {name: table[name].fillna("").iloc[0] for name in constant_names}
    return dataset, column_names


def _flatten_dataset(dataset: xarray.Dataset) -> pd.DataFrame:
    """Return one row for each cell of the grid, with the coordinates as columns."""
    if not dataset.dims:
        return pd.DataFrame({name: variable.values[None] for name, variable in dataset.variables.items()})
    unlabeled_dimensions = [name for name in dataset.dims if name not in dataset.coords]
    return dataset.to_dataframe().reset_index().drop(columns=unlabeled_dimensions)


def _read_rows(dataset: xarray.Dataset, column_names: dict[str, str], path: Path) -> pd.DataFrame:
    added_names = [
        name
        for name, variable in dataset.variables.items()
        if variable.attrs.get("origin") == "computed"
        and name not in column_names
        and (column_names or name in ("time", "draw") or name == _UNCERTAINTY_FLAG)
    ]
    bounds_names = [
        variable.attrs["bounds"] for variable in dataset.variables.values() if "bounds" in variable.attrs
    ]
    dataset = dataset.drop_vars([*added_names, *bounds_names], errors="ignore")
    draw_names = [name for name, variable in dataset.items() if "draw" in variable.dims]
    long_dimensions = [name for name, size in dataset.sizes.items() if size > 1 and name != "draw"]
    if len(long_dimensions) > 2:
        raise InputError(
            f"{path} is a grid of {long_dimensions}, not a table. Select one site and level first."
        )
    flat = _flatten_dataset(dataset.drop_vars(draw_names))
    columns: dict = {}
    for name in dict.fromkeys([*column_names, *flat.columns, *draw_names]):
        column_name = column_names.get(str(name), str(name))
        if name in draw_names:
            draws = dataset[name].transpose("draw", ...).to_numpy()
            prefix = column_name.removesuffix("s")
            columns |= {f"{prefix}_{number}": draw.ravel() for number, draw in enumerate(draws, start=1)}
        elif name in flat:
            column = flat[name]
            columns[column_name] = column.mask(column == "") if column.dtype.kind == "O" else column
    return pd.DataFrame(columns, copy=False)


def _read_summary(dataset: xarray.Dataset, column_names: dict[str, str]) -> pd.DataFrame:
    wide = _flatten_dataset(dataset)
    names_by_statistic: dict[str, dict] = {}
    for name, variable in dataset.items():
        if "statistic" in variable.attrs:
            names_by_statistic.setdefault(variable.attrs["statistic"], {})[name] = variable.attrs["column"]
    parts = []
    for names in names_by_statistic.values():
        texts = dataset.attrs | dataset[next(iter(names))].attrs
        part = wide.rename(columns=names).dropna(how="all", subset=list(names.values()))
        parts.append(
            part.assign(
                **{name: texts[name] for name in column_names if name in texts and name != "simulated"}
            )
        )
    table = pd.concat(parts).sort_index(kind="stable")
    return table[[name for name in column_names if name in table]].reset_index(drop=True)
