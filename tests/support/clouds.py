"""Endpoints on loopback that speak as Bedrock, Vertex AI, Azure OpenAI and OpenRouter do, in front of a scripted model.

Each refuses a wrong path or credential in its service's form, though the words are imitations. The sources:

- Bedrock: `anthropic/lib/bedrock/` in Anthropic's Python SDK, for the path, the body and the chunks. The framing is
  AWS's event stream, and the signature is its Version 4. The AWS library in the CLI reads one and makes the other.
- Vertex AI: `anthropic/lib/vertex/_client.py` in the same SDK, for the version; for Gemini, `@google/genai` as the CLI
  bundles it. The token exchange is OAuth's refresh grant.
- Azure: the `/openai/v1` API, as Codex's users configure it, with a bearer token (openai/codex#1435 and #2024).
- OpenRouter: the addresses in pi's own model list, `providers/data/openrouter.json` in `@earendil-works/pi-ai`.
"""

import base64
import hashlib
import hmac
import json
import re
import ssl
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote

from tests.support import model_server
from tests.support.clis import KEY

ACCESS_KEY_ID, SECRET_KEY, SESSION_TOKEN = "AKIAMADEUPFORTESTS00", "made-up-aws-secret", "made-up-aws-session"
REFRESH_TOKEN, ACCESS_TOKEN = "made-up-refresh-token", "made-up-access-token"
_PLACE = r"/projects/[\w-]+/locations/[\w-]+"


def _frame(event):
    """One message of an event stream: its lengths, their checksum, the headers, the payload and a checksum of all."""
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    fields = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in fields.items())
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def _is_signed(path, headers, body):
    pattern = rf"AWS4-HMAC-SHA256 Credential={ACCESS_KEY_ID}/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    if not (found := re.fullmatch(pattern, headers.get("authorization", ""))):
        return False
    scope, names, signature = found.groups()
    signed = "".join(f"{name}:{' '.join(headers.get(name, '').split())}\n" for name in names.split(";"))
    request = "\n".join(["POST", quote(path), "", signed, names, hashlib.sha256(body).hexdigest()])
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, hashlib.sha256(request.encode()).hexdigest()])
    key = f"AWS4{SECRET_KEY}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature and headers.get("x-amz-security-token") == SESSION_TOKEN


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def send(self, status, body, kind="application/json", headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.send(404, {})

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.route = self.path.partition("?")[0]
        self.bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        for pattern, answer in {
            r"/model/[^/]+/invoke-with-response-stream": self.bedrock,
            rf"/v1{_PLACE}/publishers/anthropic/models/[\w@.-]+:streamRawPredict": self.claude_on_vertex,
            rf"/v1(beta1)?({_PLACE})?/publishers/google/models/[\w.-]+:streamGenerateContent": self.gemini_on_vertex,
            r"/v1/oauthtoken": self.google_token,
            r"/openai/v1/responses": self.azure,
            r"/api/v1/messages": lambda: self.stream(model_server.anthropic),
        }.items():
            if re.fullmatch(pattern, self.route):
                return answer()
        self.server.strays.append(self.route)
        return self.send(404, {})

    def stream(self, protocol, *, in_frames=False):
        request, model = json.loads(self.body), self.server.model
        model.headers.append({name.lower(): value for name, value in self.headers.items()} | {"path": self.route})
        reply = model(protocol.__name__, request)
        if "status" in reply:
            return self.send(reply["status"], reply["body"], headers=reply.get("headers"))
        events = protocol(reply, {"model": "claude-sonnet-4-5"} | request)
        if in_frames:
            return self.send(200, b"".join(map(_frame, events)), "application/vnd.amazon.eventstream")
        lines = ((f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events)
        return self.send(200, "".join(lines).encode(), "text/event-stream")

    def bedrock(self):
        if self.bearer != KEY and not _is_signed(self.route, self.headers, self.body):
            message = {"message": "The security token included in the request is invalid."}
            return self.send(403, message, headers={"x-amzn-errortype": "UnrecognizedClientException"})
        if json.loads(self.body).get("anthropic_version") != "bedrock-2023-05-31":
            return self.send(400, {"message": "Invalid API version"})
        return self.stream(model_server.anthropic, in_frames=True)

    def google_error(self, code, status, message):
        self.send(code, {"error": {"code": code, "status": status, "message": message}})

    def google_token(self):
        if parse_qs(self.body.decode()).get("refresh_token") != [REFRESH_TOKEN]:
            return self.send(400, {"error": "invalid_grant", "error_description": "Bad Request"})
        return self.send(200, {"access_token": ACCESS_TOKEN, "token_type": "Bearer", "expires_in": 3600})

    def claude_on_vertex(self):
        if self.bearer not in (ACCESS_TOKEN, KEY):
            return self.google_error(401, "UNAUTHENTICATED", "Request had invalid authentication credentials.")
        if json.loads(self.body).get("anthropic_version") != "vertex-2023-10-16":
            return self.google_error(400, "INVALID_ARGUMENT", "anthropic_version: Field required")
        return self.stream(model_server.anthropic)

    def gemini_on_vertex(self):
        in_project = "/projects/" in self.route
        if not (self.bearer == ACCESS_TOKEN if in_project else self.headers.get("x-goog-api-key") == KEY):
            return self.google_error(401, "UNAUTHENTICATED", "Request had invalid authentication credentials.")
        return self.stream(model_server.gemini)

    def azure(self):
        if KEY not in (self.bearer, self.headers.get("api-key")):
            message = "Access denied due to invalid subscription key or wrong API endpoint."
            return self.send(401, {"error": {"code": "401", "message": message}})
        return self.stream(model_server.openai)


class Cloud(ThreadingHTTPServer):
    """`strays` gathers the paths that no service has."""

    def __init__(self, model, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model, self.strays, self.url = model, [], f"http://127.0.0.1:{self.server_port}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = f"https://localhost:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *args):
        self.shutdown()
        self.server_close()
