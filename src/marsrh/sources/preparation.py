"""One table from a humidity record, a time grid, climate variables and covariates."""

import json
import logging
import os
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd
import requests

from ..data.cleaning import clean_table
from ..data.columns import SOLAR_FEATURES, list_candidate_features
from ..data.name_rules import get_name_exclusion_reason
from ..data.schema import add_solar_features, get_mission
from ..data.time_grid import count_grid_rows, insert_grid_rows, parse_time_step
from ..data.water import add_derived_variables, compute_mcd_humidity
from ..exceptions import InputError
from ..mars.missions import CURIOSITY, MISSIONS, Mission
from . import download
from .covariates import Covariates
from .join import VariableSource, compute_variables, join_variables
from .mcd import web
from .mcd.database import CompiledClimate
from .mcd.tabulated import TabulatedClimate
from .pds.archive import Archive, open_archive
from .pds.instrument import Instrument
from .pds.meda import MEDA
from .pds.record import read_record, read_track
from .pds.rems import REMS
from .prepared_table import PreparedTable
from .user_table import TableSource, load_user_table

type SolRange = int | tuple[int, int] | range

DEFAULT_CACHE = "~/.cache/marsrh"
SCENARIOS = ("climatology", "yearly")
MAX_SOL = 30_000  # for Curiosity, in the year 2096

logger = logging.getLogger(__name__)


def prepare_table(
    *,
    rems: TableSource | None = None,
    meda: TableSource | None = None,
    sols: SolRange | None = None,
    mcd: TableSource | None = None,
    scenario: str = "climatology",
    every: str | float | None = None,
    covariates: TableSource | Sequence[TableSource] = (),
    cache: str | os.PathLike = DEFAULT_CACHE,
    mission: str | None = None,
) -> pd.DataFrame:
    """Build one table from measurements, a time grid, climate variables and covariates.

    Parameters
    ----------
    rems, meda : str, path or DataFrame, optional
        The measurements of Curiosity or of Perseverance: "pds", a mirror's URL, a directory of archive
        files, one humidity product, or a table. Without them, `sols` and `every` make a grid alone.
    sols : (int, int), int or range, optional
        The first and the last sol, both included. By default all that the source has.
    mcd : str, path or DataFrame, optional
        The climate variables: "web", a web interface's URL, the full database's directory, or a table.
    scenario : {"climatology", "yearly"}
        The MCD's dust scenario.
    every : str or float, optional
        The step of added rows without measurements, such as "1h". A number is in Mars hours.
    covariates : path, DataFrame or a sequence of them
        Tables with a time and numeric columns. They are joined by time, without extrapolation.
    cache : path, default "~/.cache/marsrh"
        The directory for downloads. Local sources write nothing.
    mission : str, optional
        The mission whose sols a table or a grid counts.

    Returns
    -------
    DataFrame
        The rows in time order, with the derived water variables and the solar features.

    Raises
    ------
    DownloadError
        If a server fails. What was downloaded until then is cached.
    """
    return build_prepared_table(**locals()).table


def build_prepared_table(
    *,
    rems: TableSource | None = None,
    meda: TableSource | None = None,
    sols: SolRange | None = None,
    mcd: TableSource | None = None,
    scenario: str = "climatology",
    every: str | float | None = None,
    covariates: TableSource | Sequence[TableSource] = (),
    cache: str | os.PathLike = DEFAULT_CACHE,
    mission: str | None = None,
) -> PreparedTable:
    """Return the table of `prepare_table` with its provenance and row counts."""
    if rems is not None and meda is not None:
        raise InputError("rems and meda are two missions' records: give one of them.")
    if mission not in (None, *MISSIONS):
        raise InputError(f"mission must be one of {', '.join(MISSIONS)}, got {mission!r}.")
    instrument, source = (REMS, rems) if meda is None else (MEDA, meda)
    sol_range = None if sols is None else _validate_sols(sols)
    step_hours = None if every is None else _validate_step(every)

    with requests.Session() as session:
        archive = open_archive(instrument, source, mission, Path(cache), session)
        if archive:
            sol_range = sol_range or range(archive.sols[0], archive.sols[-1] + 1)
            resolved_mission = instrument.mission
        elif source is not None:
            own_mission = mission or (None if meda is None else MEDA.mission.name)
            record, sol_range = _read_user_record(source, instrument, sol_range, own_mission)
            resolved_mission = get_mission(record.table)
        elif sol_range and step_hours:
            resolved_mission = MISSIONS[mission or CURIOSITY.name]
            empty = pd.DataFrame({"sol": 0, "lmst": 0.0, "rh": 0.0}, index=[])
            record = PreparedTable(_assign_mission(empty, resolved_mission))
        else:
            raise InputError("Give rems or meda for measurements, or both sols and every for a time grid.")

        # Whatever can fail quickly comes before the long download.
        if step_hours:
            count_grid_rows(sol_range, step_hours)
        climate = _open_climate(mcd, resolved_mission, scenario, Path(cache), session)
        covariate_sources = _open_covariates(covariates, resolved_mission)
        if archive:
            record = _read_archive(archive, sol_range, climate, has_grid=step_hours is not None)

        provenance = {f"{instrument.name.lower()}_{key}": text for key, text in record.provenance.items()}
        if "mission" in record.table:
            provenance["mission"] = resolved_mission.name
        provenance["sols"] = f"{sol_range[0]}-{sol_range[-1]}"
        counts = record.counts | {"samples": len(record.table)}
        rows = record.table.reset_index(drop=True)
        if step_hours:
            rows = insert_grid_rows(rows, sol_range, step_hours)
            counts["grid_rows"] = len(rows) - counts["samples"]
            provenance["every"] = f"{step_hours:g} Mars hours"
        if rows.empty:
            raise InputError(
                f"{record.provenance['source']} has no humidity sample in sols {provenance['sols']}."
            )
        rows = add_solar_features(add_derived_variables(rows))
        if climate:
            rows, counts["rows_lacking_climate"] = join_variables(rows, climate)
            provenance |= climate.provenance

    for number, covariate_source in enumerate(covariate_sources, start=1):
        rows, counts[f"rows_lacking_covariates_{number}"] = join_variables(rows, covariate_source)
    if covariate_sources:
        provenance["covariates"] = json.dumps([each.provenance for each in covariate_sources])
    if (humidity := compute_mcd_humidity(rows)) is not None:
        rows = rows.assign(mcd_humidity=humidity)
    if counts.get("grid_rows"):
        _log_features_missing_from_grid(rows, record.table)
    return PreparedTable(rows, provenance, counts)


def compute_climate(
    rows: pd.DataFrame,
    mcd: TableSource,
    *,
    scenario: str = "climatology",
    cache: str | os.PathLike = DEFAULT_CACHE,
) -> PreparedTable:
    """Return the climate variables at `rows`, which have solar features, with the same index.

    The other parameters are those of `prepare_table`. A simulated climate adds the column `simulated`.
    """
    with requests.Session() as session:
        climate = _open_climate(mcd, get_mission(rows), scenario, Path(cache), session)
        if climate is None:
            return PreparedTable(rows[[]])
        values = compute_variables(rows, climate)
    return PreparedTable(
        values.assign(simulated=True) if climate.is_simulated else values, climate.provenance
    )


def _validate_sols(sols: SolRange) -> range:
    ends: object = sols
    if isinstance(sols, Integral):
        ends = (sols, sols)
    elif isinstance(sols, range) and sols.step == 1:
        ends = (sols.start, sols.stop - 1)
    match ends:
        case [Integral() as first, Integral() as last] if 0 <= int(first) <= int(last) <= MAX_SOL:
            return range(int(first), int(last) + 1)
    raise InputError(
        f"sols must be a sol or an ascending pair such as (9, 3644), from 0 to {MAX_SOL}, got {sols!r}."
    )


def _validate_step(every: str | float) -> float:
    try:
        return parse_time_step(every)
    except InputError:
        raise InputError(f"every must be a positive step such as 1h, 30min or 24h, got {every!r}.") from None


def _assign_mission(rows: pd.DataFrame, mission: Mission) -> pd.DataFrame:
    codes = np.zeros(len(rows), np.int8)
    return rows.assign(mission=pd.Categorical.from_codes(codes, pd.Index([mission.name])))


def _read_user_record(
    source: TableSource, instrument: Instrument, sols: range | None, mission: str | None
) -> tuple[PreparedTable, range]:
    """Return the table's distinct rows in `sols`, in time order with unchanged values, and the range."""
    table = load_user_table(source, instrument.name.lower())
    clean = clean_table(table.cells, mission=mission, source=table.name)
    if not len(clean):
        raise InputError(f"{table.name} has no rows.")
    names = [name for name in clean.input.columns if name.lower() not in SOLAR_FEATURES]
    rows = clean.input[names].take(clean.rows.index)
    sols = sols or range(clean.sol[0], clean.sol[-1] + 1)
    selected = rows[rows["sol"].between(sols[0], sols[-1])]
    counts = {"rows_read": len(clean.input), "rows_outside_sols": len(rows) - len(selected)}
    return PreparedTable(selected, {"source": table.name, "sha256": table.sha256}, counts), sols


def _read_archive(
    archive: Archive, sols: range, climate: VariableSource | None, *, has_grid: bool
) -> PreparedTable:
    mission = archive.instrument.mission
    needed_sols = sols if has_grid else range(sols.start, min(sols.stop, archive.sols[-1] + 1))
    if climate and needed_sols:  # the last Mars year is the most likely to be rejected, so request it first
        sol_ends = add_solar_features(
            _assign_mission(pd.DataFrame({"sol": needed_sols, "lmst": 23.99}), mission)
        )
        climate.evaluate_at(sol_ends[sol_ends["mars_year"] == sol_ends["mars_year"].iloc[-1]])
    record = read_record(archive, sols)
    if (
        isinstance(climate, CompiledClimate) and mission == CURIOSITY
    ):  # the axes of MEDA's positions are unknown
        climate.set_track(read_track(archive, sols, include_previous=True))
    return PreparedTable(_assign_mission(record.table, mission), record.provenance, record.counts)


def _open_climate(
    mcd: TableSource | None, mission: Mission, scenario: str, cache: Path, session: requests.Session
) -> VariableSource | None:
    if scenario not in SCENARIOS:
        raise InputError(f"scenario must be one of {', '.join(SCENARIOS)}, got {scenario!r}.")
    is_yearly = scenario == "yearly"
    if isinstance(mcd, str) and (mcd == "web" or download.is_url(mcd)):
        return web.WebClimate(
            web.DEFAULT_URL if mcd == "web" else mcd, cache, session, mission, is_yearly=is_yearly
        )
    if isinstance(mcd, str | os.PathLike) and Path(mcd).expanduser().is_dir():
        return CompiledClimate(Path(mcd).expanduser(), mission, is_yearly=is_yearly)
    if is_yearly:
        raise InputError(
            "scenario=yearly needs the MCD itself: set mcd to web or to the database's directory."
        )
    if mcd is None or (isinstance(mcd, str) and mcd == "none"):
        return None
    return TabulatedClimate(load_user_table(mcd, "mcd"), mission)


def _open_covariates(covariates: TableSource | Sequence[TableSource], mission: Mission) -> list[Covariates]:
    sources = covariates if isinstance(covariates, list | tuple) else [covariates]
    return [
        Covariates(load_user_table(source, f"covariates[{index}]"), mission)
        for index, source in enumerate(sources)
        if source is not None
    ]


def _log_features_missing_from_grid(rows: pd.DataFrame, measured_rows: pd.DataFrame) -> None:
    names = [
        name
        for name in list_candidate_features(measured_rows, "rh")
        if not get_name_exclusion_reason(name, "rh") and rows[name].count() <= len(measured_rows)
    ]
    if names:
        logger.warning("The added rows lack %s. Only mcd or covariates can supply them.", ", ".join(names))
