"""From a URL to the HTTP address that serves it, and to the form in which it may be shown."""

import os
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from wxlens.data.errors import InputError

# A password may hold a slash, as AWS's secrets do. A port does not count as one.
_USER = re.compile(r"^(\w+://)(?:[^/?#]*|[^/?#@:\[]*:(?!\d+(?:[/?#]|$))[^@]*)@")
_URL = re.compile(r"\b(?!file:)[a-zA-Z]\w{0,15}://\S+")
# Where the vendors' own clients are told of a private store.
_ENDPOINT_SETTINGS = {"s3": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), "gs": ("STORAGE_EMULATOR_HOST",)}


def is_url(location: str) -> bool:
    return "://" in location and not location.startswith("file://")


def public_url(url: str) -> str:
    """Without the user, password or signature that it may carry."""
    return re.split(r"[?#]", _USER.sub(r"\1", url))[0]


def without_secrets(document: Any) -> Any:
    """Text, or lists and dicts of it, with every URL in its public form."""
    if isinstance(document, dict):
        return {without_secrets(key): without_secrets(value) for key, value in document.items()}
    if isinstance(document, list | tuple):
        return [without_secrets(each) for each in document]
    return _URL.sub(lambda url: public_url(url[0]), document) if isinstance(document, str) else document


def extended(url: str, ending: str) -> str:
    """With more path, which goes before a signature."""
    path, mark, query = url.partition("?")
    return f"{path.rstrip('/') if ending.startswith('/') else path}{ending}{mark}{query}"


@dataclass(frozen=True)
class Access:
    """How one source's URLs are reached."""

    endpoint: str | None = None
    public: bool = False
    """It is a public archive, for which a mirror may stand in."""

    def bucket(self, url: str) -> str | None:
        """The address of an `s3` or `gs` URL's bucket."""
        scheme, _, rest = public_url(url).partition("://")
        if scheme not in ("s3", "gs"):
            return None
        name = rest.partition("/")[0]
        if not re.fullmatch(r"[\w.-]+", name):
            raise InputError(f"{public_url(url)} names no bucket. Write {scheme}://BUCKET/KEY.")
        own = self.endpoint or next(filter(None, map(os.environ.get, _ENDPOINT_SETTINGS[scheme])), None)
        if endpoint := (_mirror() or self.endpoint) if self.public else (own or _mirror()):
            return extended(endpoint, f"/{name}")
        if scheme == "gs":
            return f"https://storage.googleapis.com/{name}"
        # Amazon's certificate does not cover a name with dots.
        return f"https://s3.amazonaws.com/{name}" if "." in name else f"https://{name}.s3.amazonaws.com"

    def address(self, url: str) -> str:
        scheme, _, rest = public_url(url).partition("://")
        if bucket := self.bucket(url):
            return extended(bucket, f"/{quote(rest.partition('/')[2], safe='/=')}")
        if self.public and scheme in ("http", "https") and (mirror := _mirror()):
            return extended(mirror, f"/{rest}")
        return url


def _mirror() -> str | None:
    mirror = os.environ.get("WXLENS_MIRROR")
    if mirror and not mirror.startswith(("http://", "https://")):
        raise InputError(f"WXLENS_MIRROR is '{public_url(mirror)}'. Set it to an http or https address, or unset it.")
    return mirror


def check_address(address: str) -> None:
    try:
        parts = urlsplit(address)
        valid = parts.hostname and (parts.port or True) and "::" not in parts.path
    except ValueError:
        valid = False
    if not valid or not address.startswith(("http://", "https://")):
        raise InputError(
            f"{public_url(address)}: wxlens reads http, https, s3 and gs addresses only, each with a host."
        )
