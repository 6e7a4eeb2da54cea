"""Replaces secrets in a stream, wherever its chunks happen to end."""

import os
from collections.abc import Iterable

MASK = b"[secret]"
SHORTEST_SECRET = 12
"""A shorter value cannot be told from a word."""


class Masker:
    def __init__(self, secrets: Iterable[str], *, same_length: bool = False) -> None:
        self._same_length = same_length
        self._secrets: list[bytes] = []
        self._held = b""
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        new = (os.fsencode(secret) for secret in secrets if len(secret) >= SHORTEST_SECRET)
        self._secrets = sorted({*self._secrets, *new}, key=len, reverse=True)

    def feed(self, chunk: bytes) -> bytes:
        """What can be let out now. An empty chunk ends the stream."""
        data = self._held + chunk
        for secret in self._secrets:
            data = data.replace(secret, b"*" * len(secret) if self._same_length else MASK)
        safe = min((_unfinished(secret, data) for secret in self._secrets if chunk), default=len(data))
        self._held = data[safe:]
        return data[:safe]


def _unfinished(secret: bytes, data: bytes) -> int:
    """Where the data ends in a beginning of the secret; its length if it does not."""
    start = max(len(data) - len(secret) + 1, 0)
    while (start := data.find(secret[:1], start)) >= 0:
        if secret.startswith(data[start:]):
            return start
        start += 1
    return len(data)
