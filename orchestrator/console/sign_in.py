"""A browser trades a token or a link for a cookie of its own, which no script can read."""

from starlette.responses import Response

from orchestrator.console.auth import cookie_name
from orchestrator.console.routing import Call, Document, Fields, Routes
from orchestrator.console.templating import render
from orchestrator.domain.errors import Refused
from orchestrator.store.tokens import LIFETIMES

ROUTES = Routes()


class SignIn(Fields):
    token: str


@ROUTES.get("/sign-in")
def form(call: Call) -> Response:
    return render(call.request, "sign_in.html")


@ROUTES.post("/sign-in")
def sign_in(call: Call) -> Response:
    tokens, proof = call.project.store.tokens, call.body(SignIn).token.strip()
    operator = tokens.holder(proof) or tokens.redeem(proof)
    if operator is None:
        raise Refused("unauthorized", "That token is wrong, used up or revoked. `agent-flow console` makes a new one.")
    tokens.forget(call.request.state.token)
    response = Document({"operator": operator})
    # Lax, so that the link in a notification arrives signed in.
    response.set_cookie(
        cookie_name(call.project),
        tokens.issue(operator, "browser"),
        max_age=LIFETIMES["browser"],
        httponly=True,
        samesite="lax",
        secure=call.request.headers.get("origin", "").startswith("https:"),
    )
    return response


@ROUTES.post("/sign-out")
def sign_out(call: Call) -> Response:
    call.project.store.tokens.forget(call.request.state.token)
    response = Document({})
    response.delete_cookie(cookie_name(call.project))
    return response
