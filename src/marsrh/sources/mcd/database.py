"""The full MCD at the rover's position, through the `fmcd` module that the user compiles."""

import importlib
import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from ...exceptions import InputError
from ...mars.missions import Mission
from . import settings

METRES_PER_DEGREE = np.radians(3_396_190)  # at Mars's equator
DATEKEY_SOLAR_LONGITUDE = 1
NO_PERTURBATION = (1, 0.0, 0.0)  # perturkey, seedin, gwlength
ALL_EXTVAR_KEYS = np.ones(100, np.int32)  # some outputs depend on the keys of others
ERRORS = {2: "unknown scenario", 15: "cannot open a data file", 16: "cannot load data", 17: "underground"}
MISSING_SCENARIO_ERRORS = (2, 15)  # each year's files are a separate download

logger = logging.getLogger(__name__)


class CompiledClimate:
    """A `VariableSource` that calls the MCD's Fortran routine for each row."""

    is_daily = False
    is_simulated = False

    def __init__(self, directory: Path, mission: Mission, *, is_yearly: bool) -> None:
        try:
            self._call_mcd = importlib.import_module("fmcd").mcd.call_mcd
        except ImportError as error:
            raise InputError(
                f"The full MCD in {directory} needs its module fmcd ({error}). Compile it with f2py for this "
                "Python and put its directory on PYTHONPATH, or use mcd=web."
            ) from None
        except AttributeError:
            raise InputError(
                "This fmcd has no mcd.call_mcd. MCD version 6 is needed: older ones have other outputs."
            ) from None
        self.name = str(directory / "data" if (directory / "data").is_dir() else directory)
        self._mission = mission
        self._track = pd.DataFrame()
        self._is_yearly = is_yearly
        self.provenance = {
            "mcd_source": self.name,
            "mcd_credit": settings.CREDIT,
            "mcd_scenario": "yearly" if is_yearly else "climatology",
            "mcd_place": f"the landing site in {mission.site}, {settings.HEIGHT_METRES} m above the ground",
        }

    def set_track(self, track: pd.DataFrame) -> None:
        """Evaluate the MCD at the rover's positions, as `read_track` returns them."""
        if track.empty:
            logger.warning("No ADR table gives the rover's position, so the MCD is read at the landing site")
            return
        self._track = track
        self.provenance["mcd_place"] = f"the rover, {settings.HEIGHT_METRES} m above the ground"
        self.provenance["mcd_positions"] = json.dumps(track["product"].tolist())

    def evaluate_at(self, rows: pd.DataFrame) -> pd.DataFrame:
        scenarios = settings.get_scenario_numbers(rows, is_yearly=self._is_yearly)
        latitude, longitude = self._compute_coordinates(rows["sol"].to_numpy())
        ls = rows["ls"].to_numpy()
        ltst = rows["ltst"].to_numpy()
        extvar_indices = np.array(list(settings.EXTVAR_NUMBERS.values())) - 1
        values = np.empty((len(rows), len(settings.REQUESTED_VARIABLES)))
        # The routine reloads its files whenever the scenario or the month changes, and is not thread-safe.
        # The latest year is first, because it is the most likely to be missing.
        for index in tqdm(np.lexsort((ls, -scenarios)), "MCD", unit="row", delay=2):
            *main_values, _, extvars, _, error_code = self._call_mcd(
                *(settings.ZKEY_ABOVE_SURFACE, settings.HEIGHT_METRES),
                *(longitude[index], latitude[index], settings.HIRESKEY_HIGH_RESOLUTION),
                *(DATEKEY_SOLAR_LONGITUDE, ls[index], ltst[index]),
                *(f"{self.name}/", int(scenarios[index]), *NO_PERTURBATION, ALL_EXTVAR_KEYS),
            )
            if error_code:
                is_missing = error_code in MISSING_SCENARIO_ERRORS
                hint = settings.format_scenario_hint(rows, scenarios[index]) if is_missing else ""
                cause = ERRORS.get(error_code, "see MCD.F90")
                sol = rows["sol"].iloc[index]
                raise InputError(
                    f"The MCD in {self.name} gave error {error_code} ({cause}) on sol {sol}.{hint}"
                )
            values[index] = np.concatenate([main_values, np.asarray(extvars)[extvar_indices]])
        values[(values == settings.ERROR_VALUE) | np.isinf(values)] = np.nan
        return pd.DataFrame(values, columns=list(settings.REQUESTED_VARIABLES), copy=False)

    def _compute_coordinates(self, sols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the latitude and east longitude (deg) of the last known position at the end of each sol."""
        north = west = np.zeros(len(sols))
        if not self._track.empty:
            indices = self._track.index.searchsorted(sols, side="right") - 1
            north, west = self._track[["north", "west"]].to_numpy()[indices.clip(min=0)].T
        latitude = self._mission.latitude + north / METRES_PER_DEGREE
        return latitude, self._mission.longitude - west / (METRES_PER_DEGREE * np.cos(np.radians(latitude)))
