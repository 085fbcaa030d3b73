"""The exceptions that reach users as a message, without a traceback."""

import re


class InputError(ValueError):
    """An error that the user can correct: an option, a file, a table, a stored model or a server."""

    def __str__(self) -> str:
        return redact_credentials(super().__str__())


class DownloadError(InputError):
    """An archive or the Mars Climate Database could not be downloaded."""


class TrackingError(InputError):
    """The MLflow store could not be reached, read or written."""


class ConvergenceError(InputError):
    """Training produced a loss, a parameter or a prediction that is not finite."""


def redact_credentials(text: str) -> str:
    """Remove the user, password, query and fragment from every URL in `text`.

    A password can contain any character, so everything before a URL's last "@" is removed. If that "@"
    could belong to a secret in the query, the remainder is removed too.
    """
    text = re.sub(r"://(?!/)\S*\?\S*=\S*@\S*", "://...", text)
    text = re.sub(r"://(?!/)(?:[^\s/:@\[]*:(?!\d+\b)[^@\n]*)?\S*@", "://", text)
    return re.sub(r"(://[^\s?#]*)[?#]\S*?(?=[':)]*(?:\s|$))", r"\1", text)
