"""Generate docs/api.md from the numpydoc docstrings. Usage: python docs/generate_api.py"""

import inspect
import re
import textwrap
from annotationlib import Format
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import marsrh

OUTPUT_PATH = Path(__file__).with_name("api.md")
FIELD_SECTIONS = ("Parameters", "Attributes", "Returns", "Yields", "Raises")
HEADER = """# API reference

Generated from the docstrings by `python docs/generate_api.py`.
The [tutorial](tutorial.md) shows the library in use.
The functions that record an MLflow run are the [entry points](entry-points.md).
"""
_SECTION_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_FIELD = re.compile(r"^(\S.*)((?:\n(?: .*)?$)*)", re.MULTILINE)


def iterate_public_objects(namespace: Any = marsrh) -> Iterator[tuple[str, Any]]:
    """Yield the qualified name and value of each public module, class and function of the library."""
    yield namespace.__name__, namespace
    for name in namespace.__all__:
        value = getattr(namespace, name)
        if inspect.ismodule(value):
            yield from iterate_public_objects(value)
        elif callable(value) and not value.__module__.startswith("marsrh.commands"):
            yield f"{namespace.__name__}.{name}", value


def iterate_documented_methods(cls: type) -> Iterator[tuple[str, Any]]:
    """Yield the public methods of marsrh whose docstring has a Parameters section."""
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        is_own = method.__module__.startswith("marsrh") and not name.startswith("_")
        if is_own and "Parameters\n---" in (inspect.getdoc(method) or ""):
            yield name, method


def format_signature(name: str, function: Any) -> str:
    """Format a call signature without annotations and `self`."""
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(function, annotation_format=Format.STRING).parameters.values()
        if parameter.name != "self"
    ]
    return textwrap.fill(f"{name}{inspect.Signature(parameters)}", 110, subsequent_indent="    ")


def format_fields(section: str) -> str:
    """Format the `name : type` entries of a section as a Markdown list."""
    items = []
    for heading, description in _FIELD.findall(section):
        name, separator, type_name = heading.partition(" : ")
        item = f"- `{name}` ({type_name})" if separator else f"- `{name}`"
        if description := textwrap.dedent(description).strip():
            item += ": " + textwrap.indent(description, "  ").lstrip()
        items.append(item)
    return "\n".join(items)


def format_docstring(value: Any) -> list[str]:
    """Format a numpydoc docstring as Markdown paragraphs."""
    summary, *parts = _SECTION_HEADING.split(inspect.getdoc(value) or "")
    paragraphs = [summary.strip()]
    for heading, section in zip(parts[::2], parts[1::2], strict=True):
        body = section.strip()
        if heading in FIELD_SECTIONS:
            body = format_fields(body)
        elif heading == "Examples":
            body = f"```pycon\n{body}\n```"
        paragraphs += [f"**{heading}**", body]
    return paragraphs


def generate_reference() -> str:
    """Return the text of docs/api.md."""
    paragraphs = [HEADER.strip()]
    listed_methods = set()
    for name, value in iterate_public_objects():
        if inspect.ismodule(value):
            paragraphs += [f"## `{name}`", *format_docstring(value)]
            continue
        paragraphs.append(f"### `{name}`")
        if not (inspect.isclass(value) and issubclass(value, Exception)):
            paragraphs.append(f"```text\n{format_signature(value.__name__, value)}\n```")
        paragraphs += format_docstring(value)
        for method_name, method in iterate_documented_methods(value) if inspect.isclass(value) else ():
            paragraphs.append(f"#### `{value.__name__}.{method_name}`")
            if method in listed_methods:
                paragraphs.append("As above.")
                continue
            listed_methods.add(method)
            paragraphs += [
                f"```text\n{format_signature(method_name, method)}\n```",
                *format_docstring(method),
            ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(generate_reference(), encoding="utf-8")
