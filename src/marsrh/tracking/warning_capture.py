"""Collecting the warnings that marsrh logs during a command."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from ..exceptions import redact_credentials


class _WarningHandler(logging.Handler):
    def __init__(self, messages: list[str]) -> None:
        super().__init__(logging.WARNING)
        self.messages = messages

    def emit(self, record: logging.LogRecord) -> None:
        message = redact_credentials(record.getMessage())
        if message not in self.messages:
            self.messages.append(message)


@contextmanager
def capture_warnings(messages: list[str]) -> Iterator[None]:
    """Append each distinct warning of the `marsrh` loggers to `messages`. They are still printed."""
    package_logger = logging.getLogger("marsrh")
    handlers: list[logging.Handler] = [_WarningHandler(messages)]
    if logging.lastResort and not package_logger.hasHandlers():  # any handler disables Python's fallback
        handlers.append(logging.lastResort)
    for handler in handlers:
        package_logger.addHandler(handler)
    try:
        yield
    finally:
        for handler in handlers:
            package_logger.removeHandler(handler)
