"""A browser trades a token or a link for a cookie of its own, which allows the same and which no script can read."""

from starlette.responses import Response

from orchestrator.console.routing import Call, Document, Fields, Routes
from orchestrator.console.templating import render
from orchestrator.console.visitors import Site, visitor_of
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
    site: Site = call.request.state.site
    proof = call.body(SignIn).token.strip()
    for issuer in site.issuers:
        if access := issuer.tokens.holder(proof) or issuer.tokens.redeem(proof):
            break
    else:
        raise Refused("unauthorized", "That token is wrong, used up or revoked. `agent-flow console` makes a new one.")
    earlier = visitor_of(call.request)
    # A session that is only for other repositories goes on beside the new one.
    if earlier and (earlier.issuer == issuer or earlier.access.reaches(site.repository_id or "")):
        earlier.issuer.tokens.forget(earlier.token)
    response = Document({"operator": access.operator})
    # Lax, so that the link in a notification arrives signed in.
    response.set_cookie(
        issuer.cookie,
        issuer.tokens.issue(access, "browser"),
        max_age=LIFETIMES["browser"],
        httponly=True,
        samesite="lax",
        secure=call.request.headers.get("origin", "").startswith("https:"),
    )
    return response


@ROUTES.post("/sign-out")
def sign_out(call: Call) -> Response:
    site: Site = call.request.state.site
    if visitor := visitor_of(call.request):
        visitor.issuer.tokens.forget(visitor.token)
    response = Document({})
    for issuer in site.issuers:
        if token := call.request.cookies.get(issuer.cookie):
            issuer.tokens.forget(token)
            response.delete_cookie(issuer.cookie)
    return response
