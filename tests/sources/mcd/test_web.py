"""The MCD's web interface, with a mock server. Its values are simulated unless a test sets real grids."""

import hashlib
import http.server
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
import pytest

from marsrh.exceptions import DownloadError
from marsrh.sources.mcd import web
from marsrh.sources.mcd.response import find_variables_by_label, parse_response

LABELS = {
    "p": "Pressure (Pa)",
    "t": "Temperature (K)",
    "tsurf": "Surface temperature (K)",
    "ps": "Surface pressure (Pa)",
    "col_h2ovapor": "Water vapor column (kg/m2)",
    "vmr_h2o": "Water vapor vol. mixing ratio (mol/mol)",
    "zmax": "Convective Planetary Boundary Layer (PBL) height (m)",
}
REQUIRED_PARAMETERS = {
    "datekeyhtml": "1",
    "ls": "all",
    "localtime": "all",
    "zkey": "3",
    "hrkey": "1",
    "averaging": "off",
    "colorm": "jet",
    "isfixedlt": "off",
    "dpi": "80",
    "islog": "off",
    "proj": "cyl",
    "iswind": "off",
}
GRID_OPTIONS = {"sols": (100, 101), "every": 6}


class WebInterfaceHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        self.server.requested_paths.append(address.path)
        if address.path == "/cgi-bin/mcdcgi.py":
            body = (
                self.server.pages.pop(0)
                if self.server.pages
                else self.render_page(dict(parse_qsl(address.query)))
            )
        else:
            text = self.server.files[address.path]
            body = self.server.edits.pop(0)(text) if self.server.edits else text
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())

    def render_page(self, query):
        if not REQUIRED_PARAMETERS.items() <= query.items() or int(query["dust"]) > 35:
            return "<html><h1>Ooops!</h1><ul><li>No such request.</li></ul></html>"
        names = [name for n in "1234" if (name := query[f"var{n}"]) != "none"]
        path = f"/txt/{hashlib.md5(self.path.encode()).hexdigest()}.txt"
        self.server.files[path] = "".join(self.render_block(name, query) for name in names)
        return f"<html><a href='..{path}'>Click here to download an ASCII file</a></html>"

    def render_block(self, name, query):
        def format_numbers(values):
            return "".join(f"{value:15.5e}" for value in values)

        dust = int(query["dust"])
        grid = self.server.grids.get(name) or [[dust] * 25] * 25
        scenario = "climatology average solar" if dust == 1 else f"Martian Year {dust}"
        lines = [
            "#" * 90,
            f"### MCD_v6.2 with {scenario} scenario.",
            "### Latitude {latitude}N. Longitude {longitude}E. Altitude {altitude} m ALS.".format(**query),
            "### " + "-" * 86,
            "### Column 1 is Areocentric longitude (degrees)",
            f"### Columns 2+ are {LABELS.get(name, f'Simulated {name}')}",
            "### Line 1 is Local time (Martian hour)",
            "### " + "-" * 86,
            "### Retrieved on: 2026-01-01T00:00:00",
            "### Mars Climate Database (c) LMD/OU/IAA/ESA/CNES",
            "#" * 90,
            "---- ||" + format_numbers(range(25)),
            "-" * 35,
            *[f"{15 * row:+04d} ||{format_numbers(values)}" for row, values in enumerate(grid)],
        ]
        return "\n".join(lines) + "\n"

    def log_message(self, *_):
        pass


@pytest.fixture
def server(start_server):
    server = start_server(WebInterfaceHandler)
    server.files = {}
    server.grids = {}
    server.pages = []
    server.edits = []
    return server


def test_parse_response_reads_real_response(real_data):
    blocks = parse_response((real_data / "mcd" / "web_reply_v5.txt").read_text())
    assert [find_variables_by_label(block.label) for block in blocks] == [["col_h2ovapor"], ["t"], ["p"]]
    assert {(block.version, block.values.shape) for block in blocks} == {("5.3", (64, 48))}
    assert blocks[0].values[0, [0, -1]].tolist() == [3.85941e-07, 1.91096e-02]
    assert blocks[0].row_coordinates[1] == pytest.approx(-180 + 360 / 63)


def test_prepare_reproduces_real_grid_from_web_and_caches_it(prepare, server, real_data, monkeypatch):
    path = real_data / "mcd" / "gale_climatology.csv"
    for name in ("tsurf", "t", "ps"):
        rows = pd.read_csv(path).pivot(index="ls", columns="ltst", values=name).values.tolist()
        server.grids[name] = [*rows, rows[0]]
    monkeypatch.setattr(web, "DEFAULT_URL", f"{server.url}cgi-bin/mcdcgi.py")
    expected = prepare(sols=(0, 700), every=7, mcd=path).table
    for _ in range(2):
        prepared = prepare(sols=(0, 700), every=7, mcd="web")
        pd.testing.assert_frame_equal(prepared.table[expected.columns], expected)
        assert len(server.requested_paths) == 2 * 19
    assert len(prepared.table.columns) == len(expected.columns) + 70 + 1  # with mcd_humidity
    assert prepared.provenance["mcd_version"] == "6.2"


def test_prepare_requests_each_years_scenario(prepare, server):
    table = prepare(sols=(340, 360), every=24, mcd=server.url, scenario="yearly").table
    assert table.zmax.tolist() == [31] * 11 + [32] * 10  # year 32 starts on sol 350.36


def test_prepare_raises_on_rejected_year(prepare, server):
    with pytest.raises(DownloadError, match=r"No such request.*Sols 3025 to 3030 need .* year 36"):
        prepare(sols=(3020, 3030), every=24, mcd=server.url, scenario="yearly")


def test_prepare_retries_crashes_and_truncated_responses(prepare, server):
    server.pages += ["<pre>Traceback (most recent call last)</pre>"]
    server.edits += [
        lambda text: text[:-3],
        lambda text: text[: text.rindex("+360")],
        lambda text: text[: text.rindex("### MCD_v")],
        lambda text: "",
    ]
    table = prepare(mcd=server.url, **GRID_OPTIONS).table
    assert not server.edits
    assert (table[["p", "u", "col_elec"]] == 1).all(axis=None)


@pytest.mark.parametrize(
    ("requested", "given"),
    [
        ("Latitude -4.59N", "Latitude 4.59N"),
        ("Longitude 137.44E", "Longitude 77.45E"),
        ("Altitude 2.0 m", "Altitude 10.0 m"),
        ("climatology average solar", "Martian Year 34"),
        ("Temperature (K)", "Surface temperature (K)"),
        ("Local time (Martian hour)", "North latitude (degrees)"),
    ],
)
def test_prepare_rejects_response_to_another_request(prepare, server, tmp_path, requested, given):
    server.edits += [lambda text: text.replace(requested, given)]
    with pytest.raises(DownloadError, match="another request") as failure:
        prepare(mcd=server.url, **GRID_OPTIONS)
    assert given in str(failure.value)
    assert not list((tmp_path / "cache").rglob("*.txt"))


def test_prepare_raises_on_mixed_mcd_versions(prepare, server):
    server.edits += [lambda text: text.replace("v6.2", "v6.1")]
    with pytest.raises(DownloadError, match=r"versions 6\.1 and 6\.2"):
        prepare(mcd=server.url, **GRID_OPTIONS)


@pytest.mark.parametrize("failed", [np.nan, -999])
def test_prepare_leaves_failed_points_missing(prepare, server, failed):
    server.grids["t"] = [[failed if hour in (12, 13) else 200 for hour in range(25)]] * 25
    prepared = prepare(mcd=server.url, **GRID_OPTIONS)
    assert prepared.table.t.fillna(0).tolist() == [200, 200, 0, 200] * 2
    assert prepared.counts["rows_lacking_climate"] == 2


def test_find_variables_by_label_knows_both_vertical_wind_labels():
    labels = ["Vertical wind component (m/s)", "Downward Vertical wind component (m/s)"]
    assert [find_variables_by_label(label) for label in labels] == [["w_l"]] * 2


def test_prepare_requests_each_missions_site(prepare, server):
    sites = [
        prepare(mcd=server.url, mission=name, **GRID_OPTIONS).provenance["mcd_place"]
        for name in [None, "perseverance"] * 2
    ]
    assert sites[1].startswith("18.44 N, 77.45 E") and len(server.requested_paths) == 2 * 2 * 19
    assert sum("Latitude 18.44N. Longitude 77.45E" in text for text in server.files.values()) == 19


def test_prepare_raises_on_rejected_year_before_download(prepare, server, volume, serve_directory):
    volume.write_rmd(3020, [(1000, 5)])
    volume.write_rmd(3030, [(1000, 5)])
    archive = serve_directory(volume.root)
    with pytest.raises(DownloadError, match=r"Sols 3024 to 3030 need .* 6\.2 ends with year 37 \(sol 4360\)"):
        prepare(archive.url, sols=(1, 9000), mcd=server.url, scenario="yearly")
    assert not any(path.endswith(".TAB") for path in archive.requested_paths)


def test_prepare_gives_no_scenario_hint_on_server_error(prepare, server):
    server.pages += ["<pre>Traceback (most recent call last)</pre>"] * 5
    with pytest.raises(DownloadError, match=r"or try later\.$"):
        prepare(mcd=server.url, scenario="yearly", **GRID_OPTIONS)
