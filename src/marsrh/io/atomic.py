"""Atomic replacement of a file."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replace_atomically(path: str | os.PathLike) -> Iterator[Path]:
    """Yield a temporary path. It replaces `path` if the block succeeds, and is removed otherwise."""
    destination = Path(path).resolve()
    temporary_path = destination.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        if destination.exists():
            temporary_path.chmod(destination.stat().st_mode)
        temporary_path.replace(destination)
    finally:
        temporary_path.unlink(missing_ok=True)
