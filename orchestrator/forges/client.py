"""HTTP to a forge: conditional requests, paging, and one back-off that every caller shares."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache, cached_property
from itertools import count
from typing import Any

import httpx
from cachetools import LRUCache

from orchestrator import clock
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.text import one_line

Json = Any
_TIMEOUT_SECONDS = 30
_MAX_BACKOFF_SECONDS = 300
_RATE_LIMIT_WAIT_SECONDS = 60
"""The wait that GitHub asks for when a rate limit gives no end time."""
_CACHED_PAGES = 512
MAX_RESPONSE_BYTES = 64 * 2**20
"""This is more than a full page of the longest comments that GitHub allows."""
_certificates = cache(httpx.create_ssl_context)


@dataclass(frozen=True)
class _Page:
    content: bytes
    etag: str | None
    has_next: bool


class ForgeClient:
    """An HTTP client for one forge's API. Threads may share it. It never repeats a request by itself."""

    def __init__(self, api: str, find_token: Callable[[], str], headers: Mapping[str, str]) -> None:
        self.api, self._find_token, self._headers = api, find_token, headers
        self._token: str | None = None
        self.tokens_used: tuple[str, ...] = ()
        self._pages: LRUCache[str, _Page] = LRUCache(_CACHED_PAGES)
        self._lock = threading.Lock()
        self._outage: ForgeUnavailable | None = None
        self._failures = 0
        self.clock = 0.0
        """The forge's own time, when it last answered."""

    @property
    def token(self) -> str:
        if (token := self._token) is None:
            token = self._token = self._find_token()
            self.tokens_used = tuple({*self.tokens_used, token})
        return token

    @cached_property
    def _http(self) -> httpx.Client:
        headers = {"User-Agent": "agent-flow", **self._headers}
        return httpx.Client(headers=headers, timeout=_TIMEOUT_SECONDS, verify=_certificates())

    def get(self, path: str, **query: str | int) -> Json:
        return self._parsed(self._page(path, query).content)

    def pages(self, path: str, size: tuple[str, int], within: str = "", **query: str | int) -> Iterator[Json]:
        """Every item of a list. `size` names and sets the page size, and `within` is the key that holds the list."""
        for number in count(1):
            page = self._page(path, {**query, size[0]: size[1], "page": number})
            document = self._parsed(page.content)
            items = (document[within] if within else document) or []
            yield from items
            # Always look past a full page: a cached one keeps its old links, even if another page now follows it.
            if not items or not (page.has_next or len(items) == size[1]):
                return

    def send(self, method: str, path: str, body: Json) -> Json:
        content = self._request(method, self._url(path), json=body).content
        return self._parsed(content) if content else None

    def get_outside_api(self, url: str) -> Json:
        """Get JSON from one of the site's own pages. Returns None on any failure, such as a login page."""
        with suppress(httpx.HTTPError, ForgeRefused, ValueError):
            return self._send_with_size_limit("GET", url, headers=self._auth_header()).raise_for_status().json()
        return None

    def tail(self, path: str, most: int) -> str:
        """The last `most` bytes of a log. It may redirect to another host, to which httpx does not send the token."""
        kept = b""
        try:
            with self._http.stream(
                "GET", self._url(path), headers=self._auth_header(), follow_redirects=True
            ) as response:
                for chunk in response.iter_bytes() if response.is_success else ():
                    kept = (kept + chunk)[-most:]
        except httpx.HTTPError as error:
            kept += f"\n(the log could not be read to its end: {type(error).__name__})".encode()
        return kept.decode(errors="replace")

    def back_off(self, outage: ForgeUnavailable) -> ForgeUnavailable:
        """Record an outage. Until its retry time, every request fails with the same error and nothing is sent."""
        with self._lock:
            wait = min(2.0 ** min(self._failures, 10), _MAX_BACKOFF_SECONDS)
            outage.retry_at = max(outage.retry_at, clock.now() + wait)
            self._outage, self._failures = outage, self._failures + 1
            if outage.kind == "auth":
                self.forget_token()
        return outage

    def forget_token(self) -> None:
        """Look the token up again for the next request, because `gh` may have a newer one."""
        self._token = None

    def _url(self, path: str) -> str:
        return self.api + path if path.startswith("/") else path

    def _auth_header(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}

    def _page(self, path: str, query: Mapping[str, str | int]) -> _Page:
        url = str(httpx.URL(self._url(path), params=query))
        with self._lock:  # Even a read reorders the cache.
            known = self._pages.get(url)
        response = self._request("GET", url, etag=known.etag if known else None)
        if known is None or response.status_code != 304:
            known = _Page(response.content, response.headers.get("ETag"), "next" in response.links)
        if known.etag:
            with self._lock:
                self._pages[url] = known
        return known

    def _request(self, method: str, url: str, *, json: Json = None, etag: str | None = None) -> httpx.Response:
        if (outage := self._outage) and outage.retry_at > clock.now():
            raise ForgeUnavailable(outage.kind, outage.message, outage.retry_at)
        headers = self._auth_header() | ({"If-None-Match": etag} if etag else {})
        try:
            # A redirect would turn a write into a read, which then seems to have worked.
            response = self._send_with_size_limit(
                method, url, json=json, headers=headers, follow_redirects=method == "GET"
            )
        except httpx.HTTPError as error:
            reason = one_line(str(error) or type(error).__name__)
            raise self.back_off(ForgeUnavailable("transient", f"{self.api} did not answer: {reason}")) from None
        if outage := self._outage_in(response):
            raise self.back_off(outage)
        self._failures, self.clock = 0, clock.now()
        with suppress(ValueError):
            self.clock = parsedate_to_datetime(response.headers.get("Date", "")).timestamp()
        if response.is_success or response.status_code == 304:
            return response
        status = response.status_code
        raise ForgeRefused(f"{method} {response.url.path} was refused ({status}): {_reason(response)}", status)

    def _send_with_size_limit(self, method: str, url: str, **options: Any) -> httpx.Response:
        content = bytearray()
        with self._http.stream(method, url, **options) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_RESPONSE_BYTES:
                    problem = f"is too large: the limit is {MAX_RESPONSE_BYTES >> 20} MiB"
                    raise ForgeRefused(f"The answer to {method} {response.url.path} {problem}.", response.status_code)
        response.headers.pop("Content-Encoding", None)  # The content has already been decompressed.
        return httpx.Response(
            response.status_code, headers=response.headers, content=bytes(content), request=response.request
        )

    def _outage_in(self, response: httpx.Response) -> ForgeUnavailable | None:
        status, headers = response.status_code, response.headers
        if status == 401:
            return ForgeUnavailable("auth", f"{self.api} does not accept the token. Has it expired?")
        if status >= 500 or status == 408:
            return ForgeUnavailable("transient", f"{self.api} answered {status}")
        if status in (403, 429):
            spent = headers.get("X-RateLimit-Remaining") == "0"
            if status == 429 or spent or "Retry-After" in headers or "rate limit" in response.text.lower():
                return self.limit(headers)
        return None

    def limit(self, headers: Mapping[str, str]) -> ForgeUnavailable:
        wait, reset = headers.get("Retry-After", ""), headers.get("X-RateLimit-Reset", "")
        ends = clock.now() + (int(wait) if wait.isdecimal() else _RATE_LIMIT_WAIT_SECONDS)
        if not wait and reset.isdecimal() and headers.get("X-RateLimit-Remaining") == "0":
            ends = int(reset)
        return ForgeUnavailable("limit", f"the rate limit of {self.api} is reached", ends)

    def _parsed(self, content: bytes) -> Json:
        try:
            return json.loads(content)
        except ValueError:
            problem = f"{self.api} did not answer with JSON. Are forge.url and forge.kind right?"
            raise self.back_off(ForgeUnavailable("transient", problem)) from None


def _reason(response: httpx.Response) -> str:
    try:
        document = response.json()
        details = (entry.get("message") if isinstance(entry, dict) else entry for entry in document.get("errors") or ())
        return one_line("; ".join(str(part) for part in (document.get("message"), *details) if part), 500)
    except (ValueError, AttributeError):
        return response.reason_phrase
