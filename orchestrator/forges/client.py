"""HTTP to a forge: conditional requests, paging, and one back-off that every caller shares."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property
from itertools import count
from typing import Any

import httpx
from cachetools import LRUCache

from orchestrator import clock
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.text import one_line
from orchestrator.forges import certificates
from orchestrator.forges.refusals import outage_in, reason_in

Json = Any
_TIMEOUT_SECONDS = 30
_MAX_BACKOFF_SECONDS = 300
_CACHED_PAGES = 512
MAX_RESPONSE_BYTES = 64 * 2**20
"""This is more than a full page of the longest comments that GitHub allows."""
_TOKEN_SECONDS = 45 * 60
"""How long a token is used before it is looked up again. A GitHub App's lasts an hour."""
_TOKENS_REMEMBERED = 32
_MAX_REDIRECTS = 5
_CA_ADVICE = " If your company has a certificate authority of its own, install it on this machine or set SSL_CERT_FILE."


@dataclass(frozen=True)
class _Page:
    content: bytes
    etag: str | None
    has_next: bool


class ForgeClient:
    """An HTTP client for one forge's API. Threads may share it. It never repeats a request that may have worked."""

    def __init__(self, api: str, find_token: Callable[[], str], headers: Mapping[str, str]) -> None:
        self.api, self._find_token, self._headers = api, find_token, headers
        self._token: str | None = None
        self._token_found_at = 0.0
        self._token_lock = threading.Lock()
        self.tokens_used: tuple[str, ...] = ()
        self._pages: LRUCache[str, _Page] = LRUCache(_CACHED_PAGES)
        self._lock = threading.Lock()
        self._outage: ForgeUnavailable | None = None
        self._failures = 0
        self.clock = 0.0
        """The forge's own time, when it last answered."""
        self.scopes: tuple[str, ...] | None = None
        """The token's, if it is one of GitHub's classic ones. No other kind tells what it may do."""

    @property
    def token(self) -> str:
        with self._token_lock:
            token = self._token
            if token is None or clock.now() - self._token_found_at > _TOKEN_SECONDS:
                try:
                    token = self._find_token()
                except ForgeUnavailable as outage:
                    raise self.back_off(outage) from None
                self._token, self._token_found_at = token, clock.now()
                self.tokens_used = tuple(dict.fromkeys((token, *self.tokens_used)))[:_TOKENS_REMEMBERED]
            return token

    @cached_property
    def _http(self) -> httpx.Client:
        headers = {"User-Agent": "agent-flow", **self._headers}
        return httpx.Client(headers=headers, timeout=_TIMEOUT_SECONDS, verify=certificates.trusted())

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

    def download(self, url: str, most: int, *, with_token: bool) -> httpx.Response:
        """Get an uploaded file. It may redirect to a storage host, to which httpx does not send the token."""
        headers = {"Accept": "*/*"} | (self._auth_header() if with_token else {})
        try:
            return self._send_with_size_limit("GET", url, most, headers=headers, follow_redirects=True)
        except ForgeRefused:
            raise ForgeRefused(f"It is too large: the limit is {most >> 20} MiB.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The forge itself will be back. A storage host may be shut off for good, by a company's firewall.
            host = error.request.url.netloc if isinstance(error, httpx.TransportError) else None
            if with_token and host and host == httpx.URL(url).netloc:
                raise ForgeUnavailable("transient", f"a download was cut short ({type(error).__name__})") from None
            raise ForgeRefused(f"It could not be downloaded: {type(error).__name__}.") from None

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
        """Look the token up again for the next request, because `gh` or the command may have a newer one."""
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
        token, headers = self.token, {"If-None-Match": etag} if etag else {}
        response = self._follow(method, url, json, headers, token)
        if response.status_code == 401:
            self.forget_token()
            if (newer := self.token) != token:
                response = self._follow(method, url, json, headers, newer)
        if outage := outage_in(response, self.api, self._failures):
            raise self.back_off(outage)
        self._failures, self.clock = 0, clock.now()
        with suppress(ValueError):
            self.clock = parsedate_to_datetime(response.headers.get("Date", "")).timestamp()
        if response.is_success or response.status_code == 304:
            if (scopes := response.headers.get("X-OAuth-Scopes")) is not None:
                self.scopes = tuple(scopes.replace(",", " ").split())
            return response
        status = response.status_code
        raise ForgeRefused(f"{method} {response.url.path} was refused ({status}): {reason_in(response)}", status)

    def _follow(self, method: str, url: str, json: Json, headers: Mapping[str, str], token: str) -> httpx.Response:
        """Follows a renamed repository. httpx would turn a write into a read, which then seems to have worked."""
        headers = {**headers, "Authorization": f"Bearer {token}"}
        for _ in range(_MAX_REDIRECTS):
            try:
                response = self._send_with_size_limit(method, url, json=json, headers=headers)
            except httpx.HTTPError as error:
                reason = one_line(str(error) or type(error).__name__)
                advice = _CA_ADVICE if "CERTIFICATE_VERIFY_FAILED" in reason else ""
                outage = ForgeUnavailable("transient", f"{self.api} did not answer: {reason}{advice}")
                raise self.back_off(outage) from None
            if not response.has_redirect_location or response.status_code == 303:
                return response
            url = str(response.url.join(response.headers["Location"]))
            if not url.startswith(f"{httpx.URL(self.api)}/"):
                where = one_line(url.partition("?")[0], 200)
                advice = "The token is sent nowhere else. If the forge has moved, set forge.url."
                raise ForgeRefused(f"{self.api} redirects to {where}. {advice}", response.status_code)
        raise ForgeRefused(f"{self.api} redirects in a circle.")

    def _send_with_size_limit(self, method: str, url: str, most: int | None = None, **options: Any) -> httpx.Response:
        most = most or MAX_RESPONSE_BYTES
        content = bytearray()
        with self._http.stream(method, url, **options) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > most:
                    problem = f"is too large: the limit is {most >> 20} MiB"
                    raise ForgeRefused(f"The answer to {method} {response.url.path} {problem}.", response.status_code)
        response.headers.pop("Content-Encoding", None)  # The content has already been decompressed.
        return httpx.Response(
            response.status_code, headers=response.headers, content=bytes(content), request=response.request
        )

    def _parsed(self, content: bytes) -> Json:
        try:
            return json.loads(content)
        except ValueError:
            problem = f"{self.api} did not answer with JSON. Are forge.url and forge.kind right?"
            raise self.back_off(ForgeUnavailable("transient", problem)) from None
