"""GitHub Enterprise's front door: tokens, pages, ETags and git, with every exchange held to the contract."""

import base64
import hashlib
import json
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, unquote, urlsplit

import graphql

from tests.forges import contract, github_graph
from tests.forges.github_accounts import Accounts
from tests.forges.github_checks import Checks
from tests.forges.github_issues import Issues
from tests.forges.github_pulls import Pulls
from tests.forges.github_queue import Queue
from tests.forges.github_rules import Rules
from tests.forges.github_state import ROUTES, No
from tests.forges.github_tokens import Token
from tests.forges.github_uploads import Uploads
from tests.forges.serving import serving

TOKENS = {
    name: f"{name}-{hashlib.sha256(name.encode()).hexdigest()[:20]}" for name in ("maintainer", "bot", "outsider")
}


class Repository(Accounts, Checks, Issues, Pulls, Queue, Rules, Uploads):
    pass


class Double:
    def __init__(self, folder):
        self.state = Repository(folder)
        self.requests = []
        """The account, method, path and status of each request to the API."""
        self.tokens = {secret: Token(name, scopes="repo, workflow") for name, secret in TOKENS.items()}
        self.breaches = []
        self._lock = threading.Lock()

    def add_token(self, account="bot", **terms):
        """Returns its secret. Without `scopes` it is a fine-grained one, or an app's if the account is."""
        secret = f"made-up-token-{next(self.state.ids)}"
        self.tokens[secret] = Token(account, **terms)
        return secret

    def answer(self, request):
        target = urlsplit(request.target)
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        token = self.tokens.get(base64.b64decode(secret).decode().partition(":")[2] if scheme == "Basic" else secret)
        who = token.account if token and token.expires > time.time() else None
        if target.path.startswith(("/user-attachments/", "/signed/")):
            return self.state.download(token, target)
        if target.path.startswith("/logs/"):
            return 200, {}, self.state.logs[int(target.path.removeprefix("/logs/"))].encode()
        if who is None:
            headers = {"WWW-Authenticate": "Basic", "X-GitHub-Enterprise-Version": "3.19.0"}
            return 401, headers, b'{"message": "Bad credentials"}'
        with self._lock:
            if moved := self._redirect(request):
                return moved
            if target.path.startswith(f"/{self.state.name}.git/"):
                return self._git(token, request, target)
            try:
                reply = (
                    self._graph(who, request) if target.path == "/api/graphql" else self._rest(token, request, target)
                )
            except Exception as error:  # noqa: BLE001
                self.breaches.append(
                    f"{request.method} {request.target} {getattr(error, 'json_path', '')}: {error!r:.900}"
                )
                reply = 400, {}, b'{"message": "That breaks the contract."}'
            self.requests.append((who, request.method, target.path, reply[0]))
            return reply

    def _redirect(self, request):
        """github/docs, renaming-a-repository.md: the old name redirects, for git too.

        A read gets 301 and a write 307, to the repository's id (VirtusLab/git-machete, issues 597 and 1211).
        """
        for name in self.state.former_names:
            if found := re.fullmatch(rf"/api/v3/repos/{name}([/?].*)?", request.target):
                location = f"{self.state.url}/api/v3/repositories/1{found[1] or ''}"
                return 301 if request.method == "GET" else 307, {"Location": location}, b'{"message": "Moved"}'
            if request.target.startswith(f"/{name}.git/"):
                return 301, {"Location": self.state.url + request.target.replace(name, self.state.name, 1)}, b""
        return None

    def _rest(self, token, request, target):
        home, who = f"/repos/{self.state.name}", token.account
        path, query = (
            target.path.removeprefix("/api/v3").replace("/repositories/1", home),
            dict(parse_qsl(target.query)),
        )
        body, headers = json.loads(request.body or "null"), {"Content-Type": "application/json"}
        headers |= {} if token.scopes is None else {"X-OAuth-Scopes": token.scopes}
        try:
            if path.startswith("/repos/") and not f"{path}/".startswith(f"{home}/"):
                raise No(404, "Not Found")
            token.require(request.method, path.removeprefix(home))
        except No as refusal:  # Any operation can be refused like this, so the schema does not say so for each.
            return refusal.status, headers | (refusal.headers or {}), json.dumps({"message": refusal.message}).encode()
        template, handler, match = next(
            (template, handler, match)
            for (method, template), handler in ROUTES.items()
            if method == request.method and (match := re.fullmatch(re.sub(r"{\w+}", "([^/]+)", template), path))
        )
        operation = contract.Operation(request.method, template)
        operation.check_request(query, body)
        page, size = int(query.pop("page", 1)), min(int(query.pop("per_page", 30)), 100)
        names = [int(part) if re.fullmatch(r"\d{1,12}", part) else unquote(part) for part in match.groups()[2:]]
        try:
            status, document = handler(self.state, who, *names, **query, **body or {})
        except No as refusal:
            status, document = refusal.status, {"message": refusal.message}
        if status == 302:
            headers["Location"], document = document, None
        if "page" in operation.parameters and status == 200:
            key = next(k for k, v in document.items() if isinstance(v, list)) if isinstance(document, dict) else None
            items = document[key] if key else document
            shown = items[(page - 1) * size : page * size]
            document = document | {key: shown} if key else shown
            if len(items) > page * size:
                headers["Link"] = f'<{self.state.url}{target.path}?page={page + 1}>; rel="next"'
        content = operation.response(status, document)
        if request.method == "GET" and status == 200:
            headers["ETag"] = f'W/"{hashlib.sha256(content).hexdigest()}"'
            if request.headers.get("If-None-Match") == headers["ETag"]:
                return 304, {}, b""
        return status, headers, content

    def _graph(self, who, request):
        asked = json.loads(request.body)
        root = github_graph.root(self.state, who)
        query = contract.valid_query(asked["query"])
        result = graphql.execute_sync(contract.graph(), query, root, variable_values=asked.get("variables"))
        for error in result.errors or ():
            if not isinstance(error.original_error, No):
                raise error
        refusals = [error.original_error for error in result.errors or ()]
        errors = [
            {"type": "NOT_FOUND" if no.status == 404 else "UNPROCESSABLE", "message": no.message} for no in refusals
        ]
        return 200, {}, json.dumps({"data": result.data} | ({"errors": errors} if errors else {})).encode()

    def _git(self, token, request, target):
        """github/docs, authenticating-as-a-github-app-installation.md: git needs the permission for contents."""
        who = token.account
        if "receive-pack" in request.target and (who == "outsider" or "contents" not in token.writes):
            return 403, {}, b"Permission denied"
        variables = self.state.environment | {
            "GIT_PROJECT_ROOT": str(self.state.bare),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": who,
            "REQUEST_METHOD": request.method,
            "PATH_INFO": target.path.removeprefix(f"/{self.state.name}.git"),
            "QUERY_STRING": target.query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=request.body, env=variables, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        if request.method == "POST" and "receive-pack" in request.target:
            self.state.pushed()
        return int(headers.pop("Status", "200")[:3]), headers, content


@contextmanager
def running_double(folder):
    double = Double(folder)
    with serving(double.answer) as double.state.url:
        yield double
    assert not double.breaches, "\n".join(double.breaches)
