"""Execution of the manual's code blocks in this process, which imports and compiles only once."""

import contextlib
import io
import re
import shlex

import marsrh
from marsrh.commands.cli import build_parser


def list_code_blocks(text):
    """Return the language and the code of each fenced block."""
    return re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)


def list_executable_blocks(text):
    return [(language, code) for language, code in list_code_blocks(text) if language in ("sh", "python")]


def run_code_blocks(text):
    """Run the blocks in order, in the working directory, and return what they print."""
    namespace = {}
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        for language, code in list_executable_blocks(text):
            if language == "python":
                exec(code, namespace)
            else:
                for line in code.replace("\\\n", " ").splitlines():
                    run_command_line(line)
    return stdout.getvalue()


def run_command_line(line):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "marsrh"
    options = vars(build_parser().parse_args(arguments))
    del options["cwd"]
    getattr(marsrh, options.pop("command"))(**options)
