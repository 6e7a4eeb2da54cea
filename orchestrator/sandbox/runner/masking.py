"""Replaces secrets in a stream, even one that is split between two chunks."""

import os
from collections.abc import Iterable

MASK = b"[secret]"
SHORTEST_SECRET = 12
"""A shorter value is not masked, because it could be an ordinary word."""


class Masker:
    def __init__(self, secrets: Iterable[str], *, same_length: bool = False) -> None:
        """With `same_length` a secret becomes as many asterisks, which keeps an HTTP Content-Length true."""
        self._same_length = same_length
        self._secrets: list[bytes] = []
        self._held = b""
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        new = (os.fsencode(secret) for secret in secrets if len(secret) >= SHORTEST_SECRET)
        self._secrets = sorted({*self._secrets, *new}, key=len, reverse=True)

    def feed(self, chunk: bytes) -> bytes:
        """Returns the masked bytes, less an end that may be the start of a secret. An empty chunk ends the stream."""
        data = self._held + chunk
        for secret in self._secrets:
            data = data.replace(secret, b"*" * len(secret) if self._same_length else MASK)
        safe = min((_start_of_partial(secret, data) for secret in self._secrets if chunk), default=len(data))
        self._held = data[safe:]
        return data[:safe]


def _start_of_partial(secret: bytes, data: bytes) -> int:
    """If the data ends with the first bytes of the secret, the index where they start. Otherwise the data's length."""
    start = max(len(data) - len(secret) + 1, 0)
    while (start := data.find(secret[:1], start)) >= 0:
        if secret.startswith(data[start:]):
            return start
        start += 1
    return len(data)
