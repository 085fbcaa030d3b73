import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text


@pytest.fixture
def predictions():
    """Synthetic hourly predictions on 100 sols of a Mars year, most humid at 04:00 and on sol 350."""
    sol = np.repeat(np.arange(0, 700, 7), 24)
    lmst = np.tile(np.arange(24.0), 100)
    observed = (55 - 45 * np.cos(2 * np.pi * sol / 700)) * np.cos(np.pi * (lmst - 4) / 24) ** 4
    point = observed + np.random.default_rng(0).normal(0, 2, len(sol))
    columns = {
        "model": "vsn",
        "sol": sol,
        "lmst": lmst,
        "ls": sol * 360 / 669 % 360,
        "mars_year": 33 + sol // 669,
        "observed": observed,
        "prediction": point,
        "p10": point - 2.5,
        "p90": point + 2.5,
        "crps": 1.25,
        "out_of_range": sol > 650,
    }
    return pd.DataFrame(columns, index=np.arange(2400) + 500)


@pytest.fixture
def get_figure_text():
    """A function that joins all texts of a figure."""
    return lambda figure: " | ".join(text.get_text() for text in figure.findobj(Text))


@pytest.fixture
def assert_fits_page(get_figure_text):
    """A function that lays out a figure, and asserts that nothing extends beyond its edges."""

    def assert_fits(figure):
        figure.get_layout_engine().execute(figure)
        content = figure.get_tightbbox()
        page = figure.bbox_inches.padded(0.01)
        assert page.contains(*content.min) and page.contains(*content.max), get_figure_text(figure)

    return assert_fits
