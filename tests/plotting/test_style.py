import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from PIL import Image

from marsrh import InputError, plotting
from marsrh.plotting import style

pytestmark = pytest.mark.filterwarnings("error")


def create_line_figure(simulated=False, label="line"):
    figure, (axes,) = style.create_figure(1, 1, 2)
    axes.plot([1, 2], label=label)
    return style.finalize_figure(figure, simulated=simulated)


def test_render_figure_lays_out_once_and_draws_once_per_format(monkeypatch):
    layouts = []
    execute = ConstrainedLayoutEngine.execute
    monkeypatch.setattr(ConstrainedLayoutEngine, "execute", lambda *args: layouts.append(execute(*args)))
    figure = create_line_figure()
    draws = []
    figure.canvas.mpl_connect("draw_event", draws.append)
    rendered = style.render_figure(figure)
    assert (len(layouts), len(draws)) == (1, 2)
    assert rendered.png.startswith(b"\x89PNG")
    assert rendered.pdf.startswith(b"%PDF")


def test_render_figure_in_threads_keeps_rc_params():
    settings = repr(matplotlib.rcParams.find_all("font|axes|text|savefig|figure"))
    with ThreadPoolExecutor(2) as executor:
        first, second = executor.map(style.render_figure, [create_line_figure(), create_line_figure()])
    assert first == second
    assert repr(matplotlib.rcParams.find_all("font|axes|text|savefig|figure")) == settings


@pytest.mark.parametrize("simulated", [False, True])
def test_finalize_figure_labels_only_simulated_data(simulated, get_figure_text):
    figure = create_line_figure(simulated)
    assert ("simulated data" in get_figure_text(figure)) == simulated
    with Image.open(io.BytesIO(style.render_figure(figure).png)) as image:
        red, _, blue, _ = np.asarray(image)[-30:, :200].astype(int).T
    assert ((red - blue).max() > 100) == simulated


def test_add_simulated_label_is_idempotent(get_figure_text):
    figure = create_line_figure(simulated=True)
    style.add_simulated_label(figure)
    assert get_figure_text(figure).count("simulated data") == 1


def test_finalize_figure_disables_mathtext(assert_fits_page):
    assert_fits_page(create_line_figure(label="$x^$"))  # invalid as a formula


def test_create_figure_displays_in_notebook():
    figure = create_line_figure()
    assert isinstance(figure, Figure)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_insert_line_breaks_adds_nan_at_large_steps():
    x, y = style.insert_line_breaks(pd.DataFrame({"x": [0, 1, 5], "y": [7, 8, 9]}), 3)
    np.testing.assert_equal([x, y], [[0, 1, np.nan, 5], [7, 8, np.nan, 9]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("table.csv", "not str"),
        (pd.DataFrame({"b": [1]}), r"lacks the columns \['a'\]"),
        (pd.DataFrame({"a": []}), "no rows"),
    ],
)
def test_check_columns_raises_on_invalid_table(table, message):
    with pytest.raises(InputError, match=message):
        style.check_columns(table, ["a"], "table", "`read_table`")


def test_plotting_exports_every_listed_function():
    assert all(getattr(plotting, name).__name__ == name for name in plotting.__all__)


def test_plotting_imports_neither_pyplot_nor_mlflow():
    script = (
        "import sys; from marsrh.plotting import *; print({'matplotlib.pyplot', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
