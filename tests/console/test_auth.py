"""Who and what the console answers."""

import hashlib
import re
import sqlite3
import time
from contextlib import closing
from unittest import mock

from orchestrator.console import api, app, looks

NEW_TASK = {"text": "A task"}


def ours(client):
    return {"Origin": str(client.base_url)}


def sign_in(client):
    token = client.headers.pop("Authorization").removeprefix("Bearer ")
    return token, client.post("/sign-in", json={"token": token}, headers=ours(client))


def test_every_page_and_action_needs_a_token(client):
    client.post("/api/tasks", json=NEW_TASK)
    routes = [(min(route.methods), route.path) for route in (*app.READING, *api.ROUTES, *looks.ROUTES)]

    for header in ("", "Bearer", "Bearer af_wrong", "Basic Um9iaW46"):
        client.headers["Authorization"] = header
        for method, path in [*routes, ("POST", "/sign-out"), ("GET", "/unknown")]:
            response = client.request(method, re.sub(r"\{.*?\}", "1", path), headers=ours(client))
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer"), path
    page = client.get("/tasks/1", headers={"Accept": "text/html"})
    assert (page.status_code, "Sign in" in page.text, "A task" in page.text) == (401, True, False)
    assert client.get("/healthz").json() == {"ok": True}


def test_tokens_are_stored_hashed_and_revoking_one_signs_its_browsers_out(client, machine):
    token, response = sign_in(client)

    assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["Set-Cookie"].split("; "))
    assert client.get("/api/status").json()["you"] == "Robin"
    stored = b"".join(path.read_bytes() for path in machine.state.glob("store.sqlite*"))
    assert b"Robin" in stored
    assert not [secret for secret in (token, *client.cookies.values()) if secret.encode() in stored]
    assert [grant["kind"] for grant in machine.do("operator", "list")["tokens"]] == ["named", "browser"]

    assert machine.do("operator", "revoke", "Robin")["revoked"] == 2
    assert client.get("/").status_code == 401
    assert client.get("/", headers={"Authorization": f"Bearer {token}"}).status_code == 401


def test_a_read_only_token_and_its_cookie_can_look_and_change_nothing(client, machine):
    client.post("/api/tasks", json=NEW_TASK)
    client.headers["Authorization"] = "Bearer " + machine.do("operator", "add", "Kim", "--read-only")["token"]

    assert client.post("/api/tasks/1/cancel").json()["error"]["code"] == "read_only"
    sign_in(client)
    assert client.post("/api/tasks/1/cancel", headers=ours(client)).json()["error"]["code"] == "read_only"
    assert client.get("/api/tasks/1").json()["status"] == "queued"
    assert client.post("/sign-out", headers=ours(client)).status_code == 200
    assert client.get("/").status_code == 401


def test_a_read_only_token_is_not_stored_where_earlier_versions_look_for_a_full_one(machine):
    full = machine.do("operator", "add", "Robin")["token"]
    reading = machine.do("operator", "add", "Kim", "--read-only")["token"]

    with closing(sqlite3.connect(machine.state / "store.sqlite")) as store:
        holders = dict(store.execute("SELECT hash, operator FROM tokens"))
    assert holders.get(hashlib.sha256(full.encode()).hexdigest()) == "Robin"
    assert holders.get(hashlib.sha256(reading.encode()).hexdigest()) is None


def test_a_browser_is_signed_out_after_a_month_and_a_named_token_is_not(client):
    token, _ = sign_in(client)
    cookie = {"Cookie": "{}={}".format(*next(iter(client.cookies.items())))}
    assert client.get("/", headers=cookie).status_code == 200

    with mock.patch("orchestrator.clock.now", return_value=time.time() + 31 * 86400):
        assert client.get("/", headers=cookie).status_code == 401
        assert client.get("/", headers={"Authorization": f"Bearer {token}"}).status_code == 200


def test_an_operator_needs_a_name_of_their_own(client, machine):
    assert machine.do("operator", "add", "Robin", code=1)["error"]["code"] == "operator_exists"
    assert machine.do("operator", "revoke", "Sam", code=1)["error"]["code"] == "no_such_operator"
    for name in ("Supervisor", "merge policy", "two\nlines", ""):
        assert machine.do("operator", "add", name, code=2)["error"]["code"] == "usage"


def test_with_a_cookie_only_our_own_pages_can_act(client):
    sign_in(client)

    for origin in ("https://elsewhere.example", "http://127.0.0.1:3000", "null", None):
        assert client.post("/api/tasks", json=NEW_TASK, headers={"Origin": origin} if origin else {}).status_code == 403
    assert client.get("/api/tasks", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}).is_error
    assert client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).is_success
    assert client.post("/api/tasks", json=NEW_TASK, headers=ours(client)).json()["id"] == 1


def test_it_answers_only_to_loopback_and_to_its_public_name(client, machine):
    def status(host):
        return client.get("/", headers={"Host": host}).status_code

    assert [status(host) for host in ("localhost:9000", "[::1]:8765", "127.0.0.1")] == [200] * 3
    assert [status(host) for host in ("flow.example", "localhost.example", "127.0.0.1.example:8765", "")] == [400] * 4

    machine.configure('[console]\npublic_url = "https://Flow.example:443/team/"')
    assert (status("flow.example"), status("other.example")) == (200, 400)
    token = client.headers.pop("Authorization").removeprefix("Bearer ")
    proxied = client.post("/sign-in", json={"token": token}, headers={"Origin": "https://flow.example"})
    assert "Secure" in proxied.headers["Set-Cookie"]


def test_links_are_relative_so_that_a_proxy_may_add_a_path(client):
    client.post("/api/tasks", json=NEW_TASK)

    for path, root in {"/": "./", "/tasks": "./", "/figures": "./", "/tasks/1": "../", "/sign-in": "./"}.items():
        links = re.findall(r'(?:href|src)="([^"#]+)', client.get(path).text)
        assert links
        assert [link for link in links if not link.startswith(root)] == []


def test_every_response_has_the_policy(client):
    for response in (client.get("/"), client.get("/static/keys.js"), client.get("/", headers={"Host": "x.example"})):
        policy = response.headers["Content-Security-Policy"]
        assert set(re.findall(r" ([^ ;]+)(?:;|$)", policy)) == {"'none'", "'self'"}
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
        assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_a_request_past_the_cap_is_refused_whether_or_not_it_gives_its_length(client):
    padded = [b'{"text": "A task"}', b" " * 1024 * 1024]

    for content in (b"".join(padded), iter(padded)):
        assert client.post("/api/pause", content=content).status_code == 413
    assert client.post("/api/tasks", content=padded[0] + padded[1] * 36).status_code == 413
    assert client.get("/api/tasks").json()["tasks"] == []
