"""The links and images in a task's text, and which of them stay links."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote

from orchestrator.domain.attachments import Attachment, LeftLink
from orchestrator.domain.text import one_line

_MAX_LEFT = 50
_MAY_HAVE_LINKS = re.compile(r"(?i)://|\][(:]|src\s*=")
_BARE = re.compile(r"https?://[^\s<>]*[^\s<>.,;:!?)\]'\"*]")
_ATTRIBUTE = re.compile(r"""(?i)\b(?:src|href)\s*=\s*(?:"([^"]+)"|'([^']+)'|([^\s>"']+))""")
_IMAGE_PATH = re.compile(r"(?i).+?\.(png|jpe?g|gif|webp|svg|bmp)(?=$|[?#])")


def links_in(text: str) -> list[str]:
    """Each once, in order. Those in code do not count."""
    return list(dict.fromkeys(filter(None, _links(text)))) if _MAY_HAVE_LINKS.search(text) else []


def local_image(link: str) -> str | None:
    """The path, if the link names an image file and not an address. It may end as `a.png?raw=true` does."""
    found = None if _is_address(link) else _IMAGE_PATH.match(link)
    return unquote(found[0]).replace("\\", "/") if found else None


def left_links(text: str, attachments: Sequence[Attachment], reasons: Mapping[str, str]) -> tuple[LeftLink, ...]:
    """The addresses and images that no agent will see. `reasons` has those that were tried, and why each failed."""
    fetched = {link for attachment in attachments for link in attachment.links}
    found = dict(reasons)
    for link in links_in(text):
        if _is_address(link):
            found.setdefault(link, "only files uploaded to the forge with an issue are fetched")
        elif local_image(link):
            found.setdefault(link, "there is no such image in the folder of a task file")
    left = [(link, why) for link, why in found.items() if link not in fetched]
    return tuple(LeftLink(link=one_line(link, 300), why=why) for link, why in left[:_MAX_LEFT])


def _is_address(link: str) -> bool:
    return link.lower().startswith(("http://", "https://", "//"))


def _links(text: str) -> Iterator[str]:
    from markdown_it import MarkdownIt

    for block in MarkdownIt().disable("emphasis").parse(text):
        in_link = False
        for token in block.children or [block]:
            if token.type in ("image", "link_open"):
                yield str(token.attrs.get("src") or token.attrs.get("href") or "")
            elif token.type in ("html_block", "html_inline"):
                yield from (html.unescape("".join(forms)) for forms in _ATTRIBUTE.findall(token.content))
            elif token.type == "text" and not in_link:
                yield from _BARE.findall(token.content)
            in_link = token.type == "link_open" or (in_link and token.type != "link_close")
