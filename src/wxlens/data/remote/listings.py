"""The names under a remote folder, and the URLs that a glob stands for."""

import fnmatch
import html
import re
from urllib.parse import unquote, urlencode

from wxlens.data.errors import InputError
from wxlens.data.remote.addresses import Access, extended, public_url
from wxlens.data.remote.transport import get, overlapped_map

MOST_NAMES, MOST_PAGES = 100_000, 10_000


def names_in(folder: str, access: Access) -> list[str]:
    """From a bucket's listing, or from the links on a web server's page."""
    if (bucket := access.bucket(folder)) is None:
        page = get(access.address(extended(folder, "/")))
        text = page.content.decode(errors="replace") if page else ""
        links = re.findall(r"""(?i)href=["'](?:\./)?([^"'?#/:]+)/?["']""", text)
        return sorted({unquote(html.unescape(link)) for link in links} - {".", ".."})
    prefix = f"{public_url(folder).rstrip('/')}/".split("/", 3)[3]
    names, query = list[str](), {"list-type": "2", "delimiter": "/", "prefix": prefix}
    for _ in range(MOST_PAGES):
        page = get(f"{bucket}/?{urlencode(query)}")
        text = page.content.decode(errors="replace") if page else ""
        keys = re.findall(r"<(?:Key|CommonPrefixes>\s*<Prefix)>([^<]+)<", text)
        names += [html.unescape(key).removeprefix(prefix).rstrip("/") for key in keys]
        if len(names) > MOST_NAMES:
            break
        # A page may be empty and still not be the last.
        if not (more := re.search(r"<NextContinuationToken>([^<]+)<", text)):
            return sorted(filter(None, names))
        query["continuation-token"] = html.unescape(more[1])
    raise InputError(f"{public_url(folder)} is past the limit of {MOST_NAMES:,} names or {MOST_PAGES:,} pages to list.")


def matching(url: str, access: Access) -> list[str]:
    """The URLs that one with `*` in its path stands for."""
    path, mark, query = url.partition("?")
    scheme, empty, host, *parts = path.split("/")
    if not any("*" in part for part in parts):
        return [url]
    if "**" in parts:
        raise InputError(f"{public_url(url)}: `**` is for local files. In a URL, write one `*` for each folder.")
    found = ["/".join((scheme, empty, host))]
    for part in parts:
        if "*" in part:
            listed = overlapped_map(lambda folder: names_in(f"{folder}{mark}{query}", access), found)
            pairs = zip(found, listed, strict=True)
            found = [f"{folder}/{name}" for folder, names in pairs for name in fnmatch.filter(names, part)]
        else:
            found = [f"{folder}/{part}" for folder in found]
    return [f"{each}{mark}{query}" for each in found]
