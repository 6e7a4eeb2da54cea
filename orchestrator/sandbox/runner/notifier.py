"""Wakes the processes that follow a run, through a Unix socket in the run's folder.

Every follower learns of the runner's exit, because its connection closes. One that has sent a byte has subscribed to
output too: it gets a byte back whenever the runner has written something that it has not been told of.
"""

import contextlib
import os
import selectors
import socket
import threading
import time

_SECONDS_BETWEEN_WAKEUPS = 0.2


class Notifier:
    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._changed_fd, self._announce_fd = os.pipe()
        self._pending = False
        """Whether the thread has been told of a change that it has not yet counted."""
        self._changes = 0
        self._subscribers: dict[socket.socket, int] = {}
        """For each subscriber, the count of changes when it was last woken."""

    def start(self) -> None:
        """Serve in the background, for as long as the process lives."""
        threading.Thread(target=self._serve, daemon=True).start()

    def notify(self) -> None:
        """Call this after writing to a file that followers read. It is safe from any thread."""
        if not self._pending:
            self._pending = True
            os.write(self._announce_fd, b".")

    def _serve(self) -> None:
        selector = selectors.DefaultSelector()
        self._listener.setblocking(False)
        selector.register(self._listener, selectors.EVENT_READ)
        selector.register(self._changed_fd, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                if key.fileobj is self._listener:
                    self._accept(selector)
                elif isinstance(key.fileobj, socket.socket):
                    self._read(selector, key.fileobj)
                else:
                    os.read(self._changed_fd, 256)
                    self._pending = False
                    self._changes += 1
            if self._wake_subscribers():
                time.sleep(_SECONDS_BETWEEN_WAKEUPS)

    def _accept(self, selector: selectors.BaseSelector) -> None:
        try:
            follower, _ = self._listener.accept()
        except OSError:  # Out of descriptors, for now.
            time.sleep(_SECONDS_BETWEEN_WAKEUPS)
            return
        follower.setblocking(False)
        selector.register(follower, selectors.EVENT_READ)

    def _read(self, selector: selectors.BaseSelector, follower: socket.socket) -> None:
        with contextlib.suppress(ConnectionError):
            if follower.recv(256):
                self._subscribers.setdefault(follower, 0)
                return
        self._subscribers.pop(follower, None)
        selector.unregister(follower)
        follower.close()

    def _wake_subscribers(self) -> bool:
        """Returns whether there was any to wake."""
        behind = [follower for follower, told in self._subscribers.items() if told < self._changes]
        for follower in behind:
            self._subscribers[follower] = self._changes
            with contextlib.suppress(OSError):  # It has gone, or has a buffer full of unread wake-ups.
                follower.send(b".")
        return bool(behind)
