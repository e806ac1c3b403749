"""An HTTP server on loopback that stands in for buckets, with ranges, ETags, listings, delays and faults."""

import http.server
import re
import sys
import threading
import time
import zlib
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit


class Seen(NamedTuple):
    key: str
    status: int
    size: int
    headers: dict
    query: str


class Replica(http.server.ThreadingHTTPServer):
    """`objects` holds bytes by `BUCKET/KEY`. `makers` are asked for the keys that it lacks."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.makers, self.seen = {}, [], []
        self.fault = lambda key: None
        """Gives an HTTP status, `short`, `short without length`, `other range` or `no ranges`, or None."""
        self.page_sizes = []
        """Of a listing's first pages. The others have three names."""
        self.latency = self.waiting = self.most_waiting = 0
        self.lock = threading.Lock()

    def put(self, prefix, objects):
        self.objects |= {f"{prefix}/{key}": content for key, content in objects.items()}

    def bytes_sent(self, pattern=""):
        return sum(each.size for each in self.seen if re.search(pattern, each.key))

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        key, query = unquote(address.path[1:]), parse_qs(address.query)
        with server.lock:
            server.waiting += 1
            server.most_waiting = max(server.most_waiting, server.waiting)
        time.sleep(server.latency)
        with server.lock:
            server.waiting -= 1
            for maker in server.makers if key not in server.objects else ():
                server.objects |= maker(key) or {}
            fault = server.fault(key)
            body = self._listing(key, query) if "list-type" in query else server.objects.get(key)
        status, headers = fault if isinstance(fault, int) else 404 if body is None else 200, {}
        if status == 200:
            headers["ETag"] = f'"{zlib.crc32(body)}"'
            if (asked := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))) and fault != "no ranges":
                first, last = (int(asked[1]), int(asked[2] or len(body))) if asked[1] else (-int(asked[2]), len(body))
                sent = range(len(body))[first + (fault == "other range") : last + 1]
                headers["Content-Range"] = f"bytes {sent.start}-{sent.stop - 1}/{len(body)}"
                status, body = 206 if sent else 416, body[sent.start : sent.stop]
        else:
            body = b"<Error/>"
        if fault != "short without length":
            headers["Content-Length"] = len(body)
        if str(fault).startswith("short"):
            body, self.close_connection = body[: len(body) // 2], True
        server.seen.append(Seen(key, status, len(body), dict(self.headers), address.query))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _listing(self, bucket, query):
        """S3's ListObjectsV2."""
        prefix, page = query.get("prefix", [""])[0], int(query.get("continuation-token", [0])[0])
        *before, size = [*self.server.page_sizes, *[3] * (page + 1)][: page + 1]
        done = sum(before)
        below = (key[len(bucket + prefix) :] for key in self.server.objects if key.startswith(bucket + prefix))
        names = sorted({"".join(rest.partition("/")[:2]) for rest in below})
        items = [
            f"<CommonPrefixes><Prefix>{prefix}{name}</Prefix></CommonPrefixes>"
            if name.endswith("/")
            else f"<Contents><Key>{prefix}{name}</Key></Contents>"
            for name in names[done : done + size]
        ]
        more = f"<NextContinuationToken>{page + 1}</NextContinuationToken>" * (done + size < len(names))
        return f"<ListBucketResult><Prefix>{prefix}</Prefix>{more}{''.join(items)}</ListBucketResult>".encode()


@contextmanager
def serving():
    with Replica() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def client_environment(url):
    """Every bucket and public entry is read from this address, directly and anonymously."""
    return {"WXLENS_MIRROR": url, "no_proxy": "127.0.0.1", "AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}


@contextmanager
def mirrored(monkeypatch, cache):
    with serving() as server:
        for name, value in (client_environment(server.url) | {"WXLENS_CACHE": str(cache)}).items():
            monkeypatch.setenv(name, value)
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "STORAGE_EMULATOR_HOST"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr("wxlens.data.remote.transport.PAUSES", (0, 0))
        yield server
