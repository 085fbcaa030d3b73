"""Run names: a command's title replaces a name that MLflow generated, never one that the user chose."""

import os
import re
from pathlib import Path


def is_generated_name(name: str) -> bool:
    """MLflow does not record who named a run, and generates names such as "bold-owl-123"."""
    if not re.fullmatch(r"[a-z]+-[a-z]+-\d{1,4}", name):
        return False
    launcher_arguments = _read_parent_arguments()
    if b"mlflow\0run\0" in launcher_arguments:
        return b"\0--run-name" not in launcher_arguments
    return not re.search(r"-\d$", name)  # users count from 1, and 99 % of MLflow's numbers exceed 9


def _read_parent_arguments() -> bytes:
    try:
        return Path(f"/proc/{os.getppid()}/cmdline").read_bytes()
    except OSError:  # only Linux has /proc
        return b""
