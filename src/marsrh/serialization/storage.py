"""Saving and loading of fitted models."""

import os
import zipfile
import zlib
from pathlib import Path

from ..exceptions import InputError
from ..models.base import Model
from . import format1, format2, format3
from .container import read_document, read_format_version, write_document
from .legacy import LegacyModel

FORMAT_VERSION = 3
_DECODERS = {1: format1.decode_model, 2: format2.decode_model, 3: format3.decode_model}
_READ_EXCEPTIONS = (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile, zlib.error)


def save_model(model: Model, directory: str | os.PathLike[str]) -> None:
    """Save a fitted model as JSON and NumPy arrays, without pickle.

    Parameters
    ----------
    model : KrigingModel, QuantileModel or ClimatologyBaseline
        A `best` model that was loaded from an older format is saved in that format.
    directory : path
        Created if necessary. Its `model.json` and `arrays.npz` are replaced.
    """
    if not isinstance(model, Model):
        raise InputError(f"model must be a marsrh model such as KrigingModel, got {type(model).__name__}.")
    if not model.is_fitted:
        raise InputError(f"This {type(model).__name__} is not fitted. Call `fit` before `save_model`.")
    if isinstance(model, LegacyModel):
        document = model.document_
    else:
        document = {"format_version": FORMAT_VERSION, **format3.encode_model(model)}
    try:
        write_document(document, Path(directory).expanduser())
    except OSError as error:
        raise InputError(f"Cannot save the model to directory '{directory}': {error.strerror}.") from error


def load_model(directory: str | os.PathLike[str]) -> Model:
    """Load a model that this or an earlier release saved. It predicts as it did then.

    Parameters
    ----------
    directory : path
        Holds `model.json` and `arrays.npz`.

    Returns
    -------
    Model
        The fitted model.
    """
    path = Path(directory).expanduser()
    try:
        version = read_format_version(path)
        if version in _DECODERS:
            return _DECODERS[version](read_document(path))
    except _READ_EXCEPTIONS as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"'{directory}' is not a complete marsrh model: {cause}") from error
    raise InputError(
        f"The model is saved in format version {version}, and this release reads versions 1 to "
        f"{FORMAT_VERSION}. Upgrade marsrh."
    )
