"""Runs the source of this checkout: MLflow caches environments, so an installed copy could be stale."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))


def run_entry_point(name: str) -> None:
    from marsrh.commands.cli import main

    main([name, *sys.argv[1:]])
