"""Descriptions are Markdown on a run's page and plain text in the run list, and must be readable as both."""

import re
from collections.abc import Iterable

from ..exceptions import redact_credentials

# Emphasis, code, links, images, HTML, entities, tables, math, headings, emoji, mentions and autolinks.
MARKUP_PATTERN = re.compile(r"[*`\[\]\\|~$@]|[<&].|^[>#]|(?<![^\W_])_|_(?![^\W_])|:\S+:|:/|www\.")
CODE_SPAN_REGEX = r"`\w[\w =.-]*`[.,:;]?(?!\S)"  # messages quote options and commands in this way
BLOCK_MARKER_PATTERN = re.compile(r"[-+=]+|\d+[.)]")  # markup only at the start of a line


class Markdown(str):
    """Text whose markup is intended. Every other string in a description is escaped."""


def escape_markdown(text: str) -> Markdown:
    """Return `text` on one line, with each word that Markdown would interpret in a code span."""
    if isinstance(text, Markdown):
        return text
    words = re.findall(rf"{CODE_SPAN_REGEX}|\S+", redact_credentials(text))
    for index, word in enumerate(words):
        if re.fullmatch(CODE_SPAN_REGEX, word):
            continue
        if MARKUP_PATTERN.search(word) or (index == 0 and BLOCK_MARKER_PATTERN.fullmatch(word)):
            words[index] = format_code(word)
    return Markdown(" ".join(words))


def format_code(text: str) -> Markdown:
    """Return a code span. Its delimiter is longer than any run of backticks in `text`."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    delimiter = "`" * (longest_run + 1)
    padding = " " if longest_run or text.endswith("\\") else ""
    return Markdown(f"{delimiter}{padding}{text}{padding}{delimiter}")


def format_link(text: str, path: str) -> Markdown:
    return Markdown(f"[{escape_markdown(text)}]({path})")


def format_list(items: Iterable[str]) -> Markdown:
    return Markdown("\n".join(f"- {escape_markdown(item)}" for item in items))


def join_sentences(*sentences: str) -> Markdown:
    return Markdown(" ".join(escape_markdown(sentence) for sentence in sentences if sentence))


def join_paragraphs(*paragraphs: str) -> Markdown:
    return Markdown("\n\n".join(escape_markdown(paragraph) for paragraph in paragraphs if paragraph))
