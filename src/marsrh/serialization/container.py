"""The two files of every format: `model.json`, and `arrays.npz` for the arrays that it names. No pickle."""

import io
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

type Document = dict[str, Any]  # JSON values and NumPy arrays

DOCUMENT_FILE = "model.json"
ARRAYS_FILE = "arrays.npz"


def write_document(document: Document, directory: Path) -> None:
    """Write `document`. An array becomes `{"array": name}`, and NaN or infinity `{"float": text}`."""
    arrays: dict[str, Any] = {}

    def encode_value(value: Any) -> Any:
        match value:
            case dict():
                return {key: encode_value(item) for key, item in value.items()}
            case list() | tuple():
                return [encode_value(item) for item in value]
            case np.ndarray():
                name = str(len(arrays))
                arrays[name] = value
                return {"array": name}
            case np.generic():
                return encode_value(value.item())
            case float() if not math.isfinite(value):
                return {"float": str(value)}
        return value

    # Both files are encoded before either is written, so that an error leaves nothing behind.
    text = json.dumps(encode_value(document), indent=1, allow_nan=False)
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / ARRAYS_FILE).write_bytes(buffer.getbuffer())
    (directory / DOCUMENT_FILE).write_text(text, "utf-8")


def read_format_version(directory: Path) -> Any:
    """Return the document's `format_version`, without opening its arrays."""
    return json.loads((directory / DOCUMENT_FILE).read_bytes())["format_version"]


def read_document(directory: Path) -> Document:
    """Read a document and resolve its array references."""
    with (directory / ARRAYS_FILE).open("rb") as file, np.load(file, allow_pickle=False) as arrays:

        def decode_object(value: Document) -> Any:
            if "array" in value:
                return arrays[value["array"]]
            return float(value["float"]) if "float" in value else value

        return json.loads((directory / DOCUMENT_FILE).read_bytes(), object_hook=decode_object)
