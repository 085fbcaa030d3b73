import base64
from html.parser import HTMLParser

import pandas as pd

import marsrh
from marsrh.evaluation.breakdown import compute_breakdown
from marsrh.inspection.selection_weights import average_weights_by_level
from marsrh.plotting.report import ReportContent, render_report

DEFAULT_CONTENT = {
    "title": "A run",
    "target": "rh",
    "finding": "A finding.",
    "row_description": "test rows",
    "command": "marsrh train",
    "is_simulated": False,
}


class ParsedReport(HTMLParser):
    def __init__(self, **content):
        super().__init__()
        self.tags = []
        self.texts = []
        self.feed(render_report(ReportContent(**DEFAULT_CONTENT | content)))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if data.strip():
            self.texts.append(data)

    def get_attributes(self, tag, name):
        return [attributes.get(name) for element, attributes in self.tags if element == tag]


def test_render_report_omits_empty_sections():
    report = ParsedReport()
    assert report.get_attributes("section", "id") == ["data", "repeat"]
    assert report.get_attributes("a", "href") == ["#data", "#repeat"]


def test_render_report_gives_version_and_command():
    texts = ParsedReport().texts
    assert any(text.startswith(f"Written by marsrh {marsrh.__version__}") for text in texts)
    assert texts[-1] == "marsrh train"


def test_render_report_labels_only_simulated_data():
    assert "Simulated data." not in ParsedReport().texts
    assert "Simulated data." in ParsedReport(is_simulated=True).texts


def test_render_report_embeds_images_in_model_order():
    images = {"vsn/fig6_sols": b"second", "vsn-2/fig6_sols": b"first"}
    report = ParsedReport(directories={"a & 'b' version 1": "vsn-2", "version 2": "vsn"}, images=images)
    embedded = [base64.b64decode(uri.partition("base64,")[2]) for uri in report.get_attributes("img", "src")]
    assert embedded == [b"first", b"second"]
    assert report.texts[report.texts.index("Figure 6.") + 1].startswith(" a & 'b' version 1: ")


def test_render_report_numbers_figures_as_their_files():
    keys = ["fig1_data", "vsn/fig5_scatter", "vsn/importance", "vsn/fig7b-e_weights"]
    tables = {"vsn/importance": pd.DataFrame({"weight": [1.0]}, ["t"])}
    report = ParsedReport(directories={"vsn": "vsn"}, images=dict.fromkeys(keys, b"png"), tables=tables)
    assert [text for text in report.texts if text.lower().startswith("figure")] == [
        *("Figure 1.", "figures/fig1_data.pdf"),
        *("Figure 5.", "figures/vsn/fig5_scatter.pdf"),
        "figures/vsn/importance.pdf",
        *("Figure 7b-e.", "figures/vsn/fig7b-e_weights.pdf"),
    ]


def test_render_report_shows_every_table_and_escapes_names(predictions):
    name = '<script>"$x_1$" & {{ 7 }}</script>'
    biased = predictions.assign(model=name, prediction=predictions["observed"] + 3)
    comparison = marsrh.compare_models(biased)
    tables = {
        "comparison": comparison.assign(regressor_weight=0.05, regressor_mse=238.0),
        "trained_rows": comparison,
        "selection": pd.DataFrame({"score": [0.25], "kept": [True], "reason": [None]}, [name]),
        "balance": pd.DataFrame({"bin": ["0 to 20"], "distinct": [12345]}),
        "pruning": pd.DataFrame({"share": [0.5], "kept": [True], "cut": [0.1]}, ["t"]),
        "vsn/importance": pd.DataFrame({"weight": [1.0], "weight_spread": [float("nan")]}, [name]),
        "vsn/weights_by_group": average_weights_by_level(biased.assign(**{f"weight_{name}": 1.0}), "rh"),
        "breakdown": compute_breakdown(predictions, "rh"),
    }
    report = ParsedReport(
        title=name, facts={name: name}, command=name, directories={name: "vsn"}, tables=tables
    )
    assert report.get_attributes("script", "src") == []
    assert len(report.get_attributes("table", "class")) == 3 + 2 + 5 + 6  # comparisons, others, groupings
    assert report.texts.count(name) == 5 + 8  # title, heading, fact twice and command; eight tables
    assert {"9.00", "0.250", "12,345", "yes", "MSE (%²)", "CRPS (%)", "5.0 %", "238"} <= set(report.texts)
    assert not {"nan", "None"} & set(report.texts)
