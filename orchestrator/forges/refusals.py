"""Reads an answer that is no success: whether to wait and for how long, or else why it was refused."""

import re
from collections.abc import Mapping
from contextlib import suppress

import httpx

from orchestrator import clock
from orchestrator.domain.errors import ForgeUnavailable
from orchestrator.domain.text import one_line

_RATE_LIMIT_WAIT_SECONDS = 60
"""The wait that GitHub asks for when a rate limit gives no end time. It doubles while the limit lasts."""


def outage_in(response: httpx.Response, api: str, failures: int) -> ForgeUnavailable | None:
    """The trouble that an answer shows, if waiting may end it. `failures` counts those in a row before this one."""
    status, headers = response.status_code, response.headers
    if status == 401:
        return ForgeUnavailable("auth", f"{api} does not accept the token. Has it expired?")
    if status >= 500 or status == 408:
        return ForgeUnavailable("transient", f"{api} answered {status}")
    if response.url.path.endswith("/graphql") and _is_graphql_limit(response):
        return _limit(headers, api, failures)
    if status in (403, 429):
        spent = headers.get("X-RateLimit-Remaining") == "0"
        if status == 429 or spent or "Retry-After" in headers or "rate limit" in response.text.lower():
            return _limit(headers, api, failures)
    return None


def _limit(headers: Mapping[str, str], api: str, failures: int) -> ForgeUnavailable:
    wait, reset = headers.get("Retry-After", ""), headers.get("X-RateLimit-Reset", "")
    doubled = _RATE_LIMIT_WAIT_SECONDS * 2 ** min(failures, 4)
    ends = clock.now() + (int(wait) if wait.isdecimal() else doubled)
    if not wait and reset.isdecimal() and headers.get("X-RateLimit-Remaining") == "0":
        ends = int(reset)
    return ForgeUnavailable("limit", f"the rate limit of {api} is reached", ends)


def _is_graphql_limit(response: httpx.Response) -> bool:
    """GitHub's GraphQL API reports a rate limit with status 200."""
    with suppress(ValueError, AttributeError):
        errors = (response.json().get("errors") or ()) if b'"errors"' in response.content else ()
        return any(re.search(r"(?i)rate[ _]limit", f"{error.get('type')} {error.get('message')}") for error in errors)
    return False


def reason_in(response: httpx.Response) -> str:
    try:
        document = response.json()
        details = (entry.get("message") if isinstance(entry, dict) else entry for entry in document.get("errors") or ())
        needed = response.headers.get("X-Accepted-GitHub-Permissions") if response.status_code == 403 else None
        parts = (document.get("message"), *details, needed and f"the token needs {needed}")
        return one_line("; ".join(str(part) for part in parts if part), 500)
    except (ValueError, AttributeError):
        return response.reason_phrase
