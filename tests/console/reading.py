"""Reads a page's HTML, for the tests that need no browser."""

import html
import json
import re


def text_of(response):
    return html.unescape(re.sub(r"<[^>]*>", "", response.raise_for_status().text))


def listed(response, prefix="listed"):
    """The numbers of the tasks in a list, in its order."""
    return [int(number) for number in re.findall(rf'id="{prefix}-(\d+)"', response.raise_for_status().text)]


def files_in(response):
    return [json.loads(path) for path in re.findall(r"data-path='([^']*)'", response.raise_for_status().text)]


def button(response, label):
    """The data attributes of the first button that has this label or name."""
    [tag, *_] = re.findall(rf'<button [^>]*(?:data|aria)-label="{label}"[^>]*>', response.raise_for_status().text)
    return {name: html.unescape(value) for name, _, value in re.findall(r"""data-([\w-]+)=(["'])(.*?)\2""", tag, re.S)}


def press(client, page, label, **fields):
    """Sends what the page's button would."""
    action = button(page, label)
    return client.post(page.url.join(action["post"]), json=json.loads(action["body"]) | fields)
