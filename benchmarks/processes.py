"""Wall time and peak memory of a whole process (Linux)."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

# A child inherits its parent's peak memory, so a small intermediate process starts it and reports.
REPORTER_SCRIPT = (
    "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:], stdout=sys.stderr); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
)


class ProcessCost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest single process

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def measure_process(command: list[str], directory: str | Path | None = None, **variables: str) -> ProcessCost:
    """Run `command` in `directory`, with that directory's local MLflow store."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment["MLFLOW_DISABLE_TELEMETRY"] = "true"
    start_time = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-S", "-c", REPORTER_SCRIPT, *command],
        cwd=directory,
        env=environment | variables,
        capture_output=True,
        text=True,
    )
    if process.returncode:
        sys.exit(f"{command} failed:\n{process.stderr}")
    return ProcessCost(time.perf_counter() - start_time, int(process.stdout) * 1024 / 1e6)
