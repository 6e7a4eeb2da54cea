"""Which links in an issue are files that were uploaded to GitHub, and where each can be fetched."""

import html
import re
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from orchestrator.forges.github.api import GitHubApi
from orchestrator.forges.github.queries import RENDERED_BODY
from orchestrator.forges.models import UploadedFile

_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_FILE = r"files/\d+/(?P<name>(?!(?:\.|%2[eE])+$)[^/\\?#\s]+)"
_OLDEST = re.compile(r"https://user-images\.githubusercontent\.com/\d+/[\w-]+\.\w+")
"""Where github.com kept images before they could be private."""
_SIGNED_HOST = "private-user-images.githubusercontent.com"


class Uploads(GitHubApi):
    def uploads(self, number: int, links: Sequence[str]) -> list[UploadedFile]:
        site, repo = re.escape(self.address.url), re.escape(self.address.repo)
        uploaded = re.compile(rf"{site}/(?:user-attachments|(?i:{repo}))/(?:assets/(?:\d+/)?(?P<id>{_ID})|{_FILE})")
        matches = [match for link in links if (match := uploaded.fullmatch(link))]
        signed = self._signed_addresses(number) if any(match["id"] for match in matches) else {}
        found = [
            UploadedFile(
                name=unquote(match["name"] or match["id"][:8]),
                url=signed.get(match["id"], match[0]),
                links=(match[0],),
                needs_token=match["id"] not in signed,
            )
            for match in matches
        ]
        oldest = filter(_OLDEST.fullmatch, links) if self.address.url == "https://github.com" else ()
        return found + [UploadedFile(name=link.rpartition("/")[2], url=link, links=(link,)) for link in oldest]

    def _signed_addresses(self, number: int) -> dict[str, str]:
        """By each image's id. They need no token, and only a classic token can open the links in a private issue."""
        rendered = self._subject(RENDERED_BODY, number)["bodyHTML"]
        found = {}
        for url in map(html.unescape, re.findall(r'src="(https?://[\w.:-]+/[^"]*)"', rendered)):
            parts = urlsplit(url)
            is_githubs = url.startswith((f"https://{_SIGNED_HOST}/", f"{self.address.url}/"))
            if is_githubs and parts.query.startswith("jwt=") and (image := re.search(rf"({_ID})\.\w+$", parts.path)):
                found[image[1]] = url
        return found
