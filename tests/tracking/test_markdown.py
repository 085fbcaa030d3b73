import pytest

from marsrh.tracking.markdown import Markdown, escape_markdown, format_link, join_paragraphs


@pytest.mark.parametrize(
    "text",
    [
        "Test MSE 8.65 %², on 3,941 rows (sols 2938 to 3624).",
        "nightly_peak.csv has no column 'ls_sin': P10 < prediction; +5 % & -3 K",
        "Set `target`. `marsrh train` makes one.",
    ],
)
def test_escape_markdown_leaves_ordinary_text_unchanged(text):
    assert escape_markdown(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a *b* _c_", "a `*b*` `_c_`"),
        ("<b>x</b> &amp;", "`<b>x</b>` `&amp;`"),
        ("[a](b) ![a](b)", "`[a](b)` `![a](b)`"),
        ("a\n\n# b", "a `#` b"),
        ("- a - b", "`-` a - b"),
        ("a`b``", "``` a`b`` ```"),
        ("www.example.org :smile:", "`www.example.org` `:smile:`"),
    ],
)
def test_escape_markdown_puts_markup_in_code_spans(text, expected):
    assert escape_markdown(text) == expected


def test_join_paragraphs_escapes_only_plain_strings():
    paragraphs = ["*a*", "", Markdown("*b*"), format_link("c]", "#/d")]
    assert join_paragraphs(*paragraphs) == "`*a*`\n\n*b*\n\n[`c]`](#/d)"
