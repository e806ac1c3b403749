"""Anonymous GET requests. Each ends in the whole of what was asked for, in "no such object", or in an error."""

import functools
import os
import random
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from wxlens.data.errors import InputError
from wxlens.data.parallel import Item, Outcome, parallel_map
from wxlens.data.remote.addresses import check_address, public_url

PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0)
"""Seconds before each retry, give or take a half."""
_PASSING = (408, 429, 500, 502, 503, 504)
_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE = 15, 60


class NoRangesError(InputError):
    """The server sends whole files only."""


class _PassingError(Exception):
    """A failure that the next try may not meet."""


@dataclass(frozen=True)
class Answer:
    content: bytes
    size: int | None
    """Of the whole object."""
    version: str
    """Its ETag, or else its time of change. Empty if the server tells neither."""


def connections() -> int:
    """How many requests may be under way at once."""
    setting = os.environ.get("WXLENS_CONNECTIONS") or "32"
    if not setting.isdecimal() or not 1 <= int(setting) <= 256:
        raise InputError(f"WXLENS_CONNECTIONS is '{setting}'. Set it to a whole number from 1 to 256.")
    return int(setting)


def overlapped_map(function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """`parallel_map` for work that mostly waits for the network."""
    return parallel_map(function, items, threads=connections())


def _basic_auth(address: str, kind: str) -> dict[str, str]:
    """Only what the address itself holds. No file or environment variable is asked for credentials."""
    import urllib3

    parts = urlsplit(address)
    login: dict[str, Any] = {kind: f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"}
    return urllib3.make_headers(**login) if parts.username else {}


@functools.cache
def _client(scheme: str, host: str, size: int, process: int) -> Any:
    """Keyed by process, because a forked child must not share its parent's sockets."""
    import urllib.request

    import urllib3

    options: dict[str, Any] = {
        "maxsize": size,
        "block": True,
        "timeout": urllib3.Timeout(connect=_SECONDS_TO_CONNECT, read=_SECONDS_OF_SILENCE),
        "retries": urllib3.Retry(None, connect=0, read=0, other=0, redirect=5, respect_retry_after_header=False),
    }
    if (proxy := urllib.request.getproxies().get(scheme)) and not urllib.request.proxy_bypass(host):
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        return urllib3.ProxyManager(proxy, proxy_headers=_basic_auth(proxy, "proxy_basic_auth"), **options)
    return urllib3.PoolManager(**options)


def get(address: str, start: int | None = None, stop: int | None = None, into: Path | None = None) -> Answer | None:
    """An object, or its bytes from `start` up to `stop` or its end. None if there is no such object.

    A negative `start` counts from the end. With `into`, the content goes to that file.
    """
    from urllib3.exceptions import HTTPError

    check_address(address)
    for pause in (*PAUSES, None):
        try:
            return _attempt(address, start, stop, into)
        except _PassingError as error:
            reason = str(error)
        except HTTPError as error:
            # Its own text would repeat the address with its signature.
            reason = type(getattr(error, "reason", None) or error).__name__
            reason = {"ProtocolError": "the answer broke off"}.get(reason, reason)
        if pause is not None:
            time.sleep(pause * random.uniform(0.5, 1.5))
    raise InputError(
        f"Cannot read {public_url(address)} in {len(PAUSES) + 1} tries ({reason}). "
        "Check the address and the network, and run again."
    )


def _attempt(address: str, start: int | None, stop: int | None, into: Path | None) -> Answer | None:
    parts, headers = urlsplit(address), _basic_auth(address, "basic_auth")
    if start is not None:
        headers["Range"] = f"bytes={start}" if start < 0 else f"bytes={start}-{'' if stop is None else stop - 1}"
    client = _client(parts.scheme, parts.hostname or "", connections(), os.getpid())
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    response = client.urlopen("GET", bare, headers=headers, preload_content=False)
    try:
        return _received(response, public_url(address), start, stop, into)
    except BaseException:
        response.close()
        raise
    finally:
        response.release_conn()


def _received(response: Any, shown: str, start: int | None, stop: int | None, into: Path | None) -> Answer | None:
    status, headers = response.status, response.headers
    if status in (404, 410):
        response.drain_conn()
        return None
    if status in _PASSING:
        raise _PassingError(f"HTTP status {status}")
    if status == 416:
        raise InputError(f"{shown} ends before byte {start:,}: it is cut short, or has changed.")
    if status not in (200, 206):
        hint = "wxlens reads anonymously, so the data must be public" if status in (401, 403) else "Check the address"
        raise InputError(f"Cannot read {shown}: HTTP status {status}. {hint}.")
    # What has changed within this second could change again under the same time.
    changed = headers.get("Last-Modified") != headers.get("Date") and headers.get("Last-Modified")
    version = headers.get("ETag") or changed or ""
    if status == 206:
        sent = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", headers.get("Content-Range", ""))
        first, last, size = map(int, sent.groups()) if sent else (-1, -1, 0)
        if start is None or range(size)[start:stop] != range(first, last + 1) or first < 0:
            raise _PassingError("the server sent another range than was asked for")
        if len(content := response.read()) != last + 1 - first:
            raise _PassingError("the answer broke off")
        return Answer(content, size, version)
    length = response.length_remaining
    if start is not None and (start or (stop is not None and (length is None or length > stop))):
        raise NoRangesError(f"The server of {shown} sends whole files only. Use one that serves byte ranges.")
    if into is None:
        return Answer(content := response.read(), len(content), version)
    with into.open("wb") as file:
        file.writelines(response.stream(1 << 20))
        return Answer(b"", file.tell(), version)
