"""The simulated GitHub, keeping the story's time."""

import time
from contextlib import ExitStack, closing
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler

from tests.forges import github_state
from tests.forges.github_double import TOKENS, Double
from tests.forges.serving import serving
from tests.forges.sites import GitHubSite


class Forge(ExitStack):
    def __init__(self, world, clock):
        super().__init__()
        patch = world.monkeypatch
        patch.setattr(github_state, "now", lambda: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(clock.now())))
        patch.setattr(BaseHTTPRequestHandler, "date_time_string", lambda _: formatdate(clock.now(), usegmt=True))
        patch.setenv("BOT_TOKEN", TOKENS["bot"])
        self.double = Double(world.folder / "forge")
        self.state, self.bare = self.double.state, self.double.state.bare
        self.replies_to_lose = 0
        self.state.url = url = self.enter_context(serving(self._answer))
        self.site = GitHubSite(url, github_state.REPO, TOKENS)
        self.enter_context(closing(self.site.http))
        self.table = (
            f'[forge]\nkind = "github"\nurl = "{url}"\nrepo = "{github_state.REPO}"\n'
            'token_env = "BOT_TOKEN"\nci = false\nci_grace = 0\n'
        )
        world.git("remote", "add", "origin", str(self.bare))
        world.git("push", "-q", "origin", "main")

    def _answer(self, request):
        """A request whose reply is lost has still been carried out."""
        reply = self.double.answer(request)
        if self.replies_to_lose and TOKENS["bot"] in request.headers.get("Authorization", ""):
            self.replies_to_lose -= 1
            return 502, {}, b"Bad gateway"
        return reply
