"""Fetches the files that were uploaded to the forge with an issue. No other address in its text is fetched."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from orchestrator.domain.attachments import MAX_FILE_BYTES, MAX_FILES, NewFile, require_within_limits
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable, SetupError
from orchestrator.domain.links import links_in
from orchestrator.domain.text import one_line
from orchestrator.forges.models import UploadedFile

if TYPE_CHECKING:
    from orchestrator.forges.base import Forge


def fetch_uploads(
    forge: Forge, number: int, text: str, given: Sequence[NewFile]
) -> tuple[list[NewFile], dict[str, str]]:
    """The given files and then the issue's; and why each of the others was left, by its link.

    Anybody can write an issue, so a file that is gone or too large never keeps it from being taken.
    """
    files = list(given)
    reasons: dict[str, str] = {}
    for index, upload in enumerate(forge.uploads(number, links_in(text))):
        try:
            if index >= MAX_FILES:
                raise ForgeRefused(f"Only an issue's first {MAX_FILES} files are fetched.")
            file = NewFile(upload.name, _download(forge, upload), upload.links)
            require_within_limits([(each.name, len(each.content)) for each in (*files, file)])
        except SetupError as error:
            why = error.message[0].lower() + error.message[1:].rstrip(".")
            reasons |= dict.fromkeys(upload.links or [upload.url], one_line(why, 200))
        else:
            files.append(file)
    return files, reasons


def _download(forge: Forge, upload: UploadedFile) -> bytes:
    response = forge.client.download(upload.url, MAX_FILE_BYTES, with_token=upload.needs_token)
    status, headers = response.status_code, response.headers
    if response.is_server_error and str(response.url).startswith(f"{forge.address.url}/"):
        raise ForgeUnavailable("transient", f"{forge.address.url} answered {status}")
    is_login_page = headers.get("Content-Type", "").startswith("text/html") and "Content-Disposition" not in headers
    if is_login_page or not response.is_success:
        raise ForgeRefused(f"The forge does not give it to this token ({'a login page' if status == 200 else status}).")
    if not response.content:
        raise ForgeRefused("It is empty.")
    return response.content
