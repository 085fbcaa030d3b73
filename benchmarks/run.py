"""Run all benchmarks, or those named as arguments."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = (
    "speed",
    "commands",
    "archive",
    "interfaces",
    "tuning",
    "accuracy",
    "forecasting",
    "filling",
    "explanations",
)

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
