"""Reading the REMS archive: time against pandas, and peak memory at 1,000 sols against 100 (Linux only).

The volume is simulated: the real table of sol 10 (3.8 MB), repeated under the dates of other sols.
"""

import http.server
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd

from marsrh import prepare_table

DATA_DIRECTORY = Path(os.environ.get("MARSRH_DATA", Path(__file__).parents[2] / "shared" / "data"))
TIMED_SOL_COUNT = 40
ROUND_COUNT = 5
FIRST_SOL = 10
SOL_STEP_SECONDS = 100_000  # s between the copies' clocks: over a sol, and only the leading digits change


class SimulatedVolume:
    def __init__(self) -> None:
        paths = sorted(DATA_DIRECTORY.glob("rems/pds/**/*RMD0010*"))
        if not paths:
            sys.exit(f"No RMD table of sol 10 in {DATA_DIRECTORY}/rems/pds. Set MARSRH_DATA.")
        self.label, table = (path.read_bytes() for path in paths)
        self.rows = np.frombuffer(table, np.uint8).reshape(-1, 372)
        self.timestamp_prefixes = np.array([int(row[:5].tobytes()) for row in self.rows])

    def format_stem(self, sol: int) -> str:
        return f"RME_{398_334_213 + (sol - FIRST_SOL) * SOL_STEP_SECONDS}RMD{sol:04d}0000000_______P9"

    def build_table(self, sol: int) -> bytes:
        rows = self.rows.copy()
        for prefix in np.unique(self.timestamp_prefixes):
            rows[self.timestamp_prefixes == prefix, :5] = list(b"%5d" % (prefix + sol - FIRST_SOL))
        rows[:, 12:17] = rows[:, 33:38] = list(b"%05d" % sol)
        return rows.tobytes()


def read_with_marsrh(source: object, cache: Path, sol_count: int = TIMED_SOL_COUNT) -> pd.DataFrame:
    return prepare_table(rems=str(source), sols=range(FIRST_SOL, FIRST_SOL + sol_count), cache=cache)


def read_with_pandas(directory: Path) -> pd.DataFrame:
    """Parse whole files with `read_csv`, keep the needed columns, and reduce them to samples."""
    names = {0: "time", 1: "lmst", 30: "rh", 31: "hs_temp", 32: "rh_uncertainty", 35: "flag"}
    # The field, its flag, and the flag's positions, from the right, in which a 0 invalidates it.
    auxiliary_fields = {
        "obs_air_temp": (15, 16, (7, 2, 1)),
        "obs_ground_temp": (7, 10, (4, 3, 2, 1)),
        "obs_pressure": (37, 39, (1,)),
    }
    flags = {flag: str for _, flag, _ in auxiliary_fields.values()}
    parts = []
    for path in sorted(directory.glob("*.TAB")):
        all_columns = pd.read_csv(
            path, header=None, skipinitialspace=True, na_values=["UNK", -999], low_memory=False, dtype=flags
        )
        part = all_columns[list(names)].rename(columns=names)
        for name, (value, flag, positions) in auxiliary_fields.items():
            invalid_flags = [
                text
                for text in all_columns[flag].dropna().unique()
                if "0" in (text[-n:][:1] for n in positions)
            ]
            part[name] = all_columns[value].mask(all_columns[flag].isin(invalid_flags))
        parts.append(part)
    rows = pd.concat(parts, ignore_index=True)
    blocks = rows.set_index(pd.to_datetime(rows.time, unit="s"))[list(auxiliary_fields)]
    means = blocks.rolling("660s", center=True, closed="left", min_periods=50).mean()
    rows[list(auxiliary_fields)] = means.round(3).to_numpy()
    rows = rows.dropna(subset="rh")
    rows["burst"] = (~(rows.time.diff() < 300)).cumsum()
    rows = rows[rows.time - rows.groupby("burst").time.transform("first") < 4]
    bursts = rows[rows.flag.str[-2] != "0"].groupby("burst")
    start = bursts.lmst.first()
    samples = (
        bursts[["rh", "rh_uncertainty", "hs_temp"]]
        .mean()
        .join(bursts[list(auxiliary_fields)].first(skipna=False))
    )
    return samples.assign(
        sol=start.str[:5].astype(int), lmst=pd.to_timedelta(start.str[6:]) / pd.Timedelta("1h")
    )


def measure_times(volume: SimulatedVolume, directory: Path) -> pd.DataFrame:
    """Return the median elapsed and CPU seconds of each reader."""
    for sol in range(FIRST_SOL, FIRST_SOL + TIMED_SOL_COUNT):
        (directory / f"{volume.format_stem(sol)}.TAB").write_bytes(volume.build_table(sol))
        (directory / f"{volume.format_stem(sol)}.LBL").write_bytes(volume.label)
    readers = {"pandas": read_with_pandas, "marsrh": lambda path: read_with_marsrh(path, path)}
    measurements = []
    for _ in range(ROUND_COUNT):
        tables = {}
        for name, read in readers.items():
            elapsed_start = time.perf_counter()
            cpu_start = time.process_time()
            tables[name] = read(directory)
            elapsed = time.perf_counter() - elapsed_start
            measurements.append({"reader": name, "elapsed": elapsed, "CPU": time.process_time() - cpu_start})
        expected = tables["pandas"]
        np.testing.assert_allclose(
            tables["marsrh"][expected.columns], expected, rtol=0, atol=0.0011
        )  # rounding
    return pd.DataFrame(measurements).groupby("reader").median()


def measure_peak_memory(volume: SimulatedVolume, sol_count: int, cache: Path) -> float:
    """Return the peak MB of a new process that downloads `sol_count` sols over loopback, uncached."""
    stems = [volume.format_stem(sol) for sol in range(FIRST_SOL, FIRST_SOL + sol_count)]
    listing = "".join(f'<a href="{stem}.{end}">' for stem in stems for end in ("TAB", "LBL")).encode()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            table = re.search(r"RMD(\d{4}).*TAB", self.path)
            body = (
                volume.build_table(int(table[1])) if table else listing if self.path == "/" else volume.label
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [
            sys.executable,
            __file__,
            f"http://127.0.0.1:{server.server_port}/",
            str(cache),
            str(sol_count),
        ]
        child = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"no_proxy": "*"})
        server.shutdown()
    if child.returncode:
        sys.exit(child.stderr)
    return float(child.stdout)


def print_download_peak_memory(url: str, cache: str, sol_count: str) -> None:
    """Download in a child process. VmHWM, unlike `ru_maxrss`, excludes the parent's memory."""
    assert read_with_marsrh(url, Path(cache), int(sol_count)).sol.nunique() == int(sol_count)
    print(int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6)


def main() -> None:
    volume = SimulatedVolume()
    print("| archive, simulated from sol 10 | baseline | marsrh | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for clock, seconds in measure_times(volume, Path(directory)).items():
            baseline, measured = seconds[["pandas", "marsrh"]]
            print(
                f"| read and reduce {TIMED_SOL_COUNT} sols, {clock} time | pandas: {baseline:.2f} s "
                f"| {measured:.2f} s | {baseline / measured:.1f}x as fast |"
            )
        baseline = measure_peak_memory(volume, 100, Path(directory, "cache100"))
        peak = measure_peak_memory(volume, 1000, Path(directory, "cache1000"))
        ratio = peak / baseline
        print(f"| peak memory, 1,000 sols | 100 sols: {baseline:.0f} MB | {peak:.0f} MB | {ratio:.2f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        print_download_peak_memory(*sys.argv[1:])
    else:
        main()
