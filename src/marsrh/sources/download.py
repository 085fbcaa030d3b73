"""HTTP downloads with retries, and the cache of what is computed from them.

Credentials never come from a URL. `requests` reads them from `~/.netrc`, or from the file that the
environment variable NETRC names.
"""

import hashlib
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import requests
import tenacity
import urllib3

from ..exceptions import DownloadError, InputError
from ..io.atomic import replace_atomically

MAX_ATTEMPTS = 5
INITIAL_BACKOFF_SECONDS = 1.0  # doubles after each attempt
MAX_RETRY_AFTER_SECONDS = 600
TIMEOUT_SECONDS = (15, 180)  # to connect and to read; the MCD computes before it responds
CHUNK_BYTES = 1 << 20  # the default of 10 kB is slow and fragments the heap
RETRYABLE_STATUSES = (408, 429, 500, 502, 503, 504)

logger = logging.getLogger(__name__)


class IncompleteContentError(InputError):
    """A file or a response is truncated or damaged. A download that raises it is retried."""

    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


def is_url(source: object) -> bool:
    """Return whether `source` is a string with a URL scheme."""
    return isinstance(source, str) and "://" in source


def validate_url(url: str) -> None:
    """Raise InputError unless `url` is an HTTP(S) URL without credentials, a query or a fragment."""
    if any(character in url for character in "@?#"):
        raise InputError(
            "A URL must not contain a user, a password, a query or a fragment. "
            "Put the credentials in ~/.netrc, or in the file that the environment variable NETRC names."
        )
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise InputError(f"{url} is not a valid http or https URL.")


def fetch_url[Parsed](
    session: requests.Session,
    url: str,
    parse: Callable[[bytes], Parsed],
    *,
    params: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Parsed:
    """Fetch and parse `url`. Each attempt includes `parse`, which alone can detect a truncated body."""

    def fetch_once() -> Parsed:
        try:
            with session.get(
                url, params=params, headers=headers, timeout=TIMEOUT_SECONDS, stream=True
            ) as response:
                body = b"".join(response.iter_content(CHUNK_BYTES))
        except requests.RequestException as error:  # its message can quote a proxy's credentials
            raise IncompleteContentError(
                f"no complete response from {url} ({type(error).__name__})"
            ) from None
        if not response.ok:
            raise _build_status_error(response, url)
        return parse(body)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(IncompleteContentError),
        stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
        wait=_compute_retry_delay,
        before_sleep=lambda state: logger.info("Retrying %s in %.0f s", url, state.upcoming_sleep),
        reraise=True,
    )
    try:
        return retrying(fetch_once)
    except IncompleteContentError as error:
        raise DownloadError(str(error)) from None


def _build_status_error(response: requests.Response, url: str) -> InputError:
    message = f"{url} returned HTTP status {response.status_code}"
    if response.status_code == requests.codes.unauthorized:
        return DownloadError(f"{message}: it needs credentials in ~/.netrc")
    if response.status_code not in RETRYABLE_STATUSES:
        return DownloadError(message)
    retry_after_seconds = 0.0
    with suppress(urllib3.exceptions.InvalidHeader):
        retry_after_seconds = urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    if retry_after_seconds > MAX_RETRY_AFTER_SECONDS:
        return DownloadError(f"{message}, with a Retry-After of {retry_after_seconds / 60:.0f} minutes")
    return IncompleteContentError(message, retry_after_seconds)


def _compute_retry_delay(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    backoff_seconds = INITIAL_BACKOFF_SECONDS * 2 ** (state.attempt_number - 1)
    return max(backoff_seconds, getattr(error, "retry_after_seconds", 0))


def create_cache_directory(cache: Path, namespace: str, url: str) -> Path:
    """Create the cache directory for `url`. Each server has its own, so that mirrors are never mixed."""
    directory = cache.expanduser() / namespace / hashlib.sha256(url.encode()).hexdigest()[:16]
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cache='{cache}' is not a writable directory: {error.strerror}.") from None
    return directory


def write_cache_file(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically."""
    try:
        with replace_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write to the cache in {path.parent}: {error.strerror}") from None
