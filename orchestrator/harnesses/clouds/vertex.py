"""Google's Vertex AI."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.config.harness import HarnessConfig
from orchestrator.domain.errors import SetupError
from orchestrator.harnesses.connection import (
    NO_KEY,
    Connection,
    Endpoint,
    Subscription,
    Variables,
    first_set,
    is_address,
    is_on,
    matching,
    named_endpoint,
    no_credential,
    region_in,
)
from orchestrator.sandbox.runner.login_lease import Login

_FILE = "application_default_credentials.json"
_FILE_VARIABLES = ("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG")
_SKIP_AUTH = "CLAUDE_CODE_SKIP_VERTEX_AUTH"
_OAUTH = "https://oauth2.googleapis.com"
# Older releases of Google's library trade a service account's key for a token at the second address.
_TOKEN_ORIGINS = {
    "authorized_user": (_OAUTH,),
    "service_account": (_OAUTH, "https://www.googleapis.com"),
    "external_account_authorized_user": (),
    "impersonated_service_account": (_OAUTH,),
}
_SECRETS = [
    f"{parent}{field}"
    for parent in ("", "source_credentials/")
    for field in ("private_key", "refresh_token", "client_secret")
]
_ADVICE = "For Vertex AI, set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`."


def for_claude(name: str, table: HarnessConfig, variables: Variables) -> Connection:
    project = _required(name, variables, "ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT")
    regions = {"CLOUD_ML_REGION": "us-east5"} | matching(variables, r"CLOUD_ML_REGION|VERTEX_REGION_CLAUDE_\w+")
    origins = [_origin(region_in(found)) for found in regions.items()]
    named = named_endpoint(table, variables, "ANTHROPIC_VERTEX_BASE_URL")
    # The variable holds the version, and `base_url` does not.
    endpoint = replace(named, api_path="/v1" if table.base_url else "") if named else Endpoint(origins[0], "", "/v1")
    env = {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_PROJECT_ID": project, "GOOGLE_CLOUD_PROJECT": project}
    # Claude takes a token from no other host than Google's, unless the user's administrator has listed it.
    env |= matching(variables, "CLAUDE_CODE_GOOGLE_CREDENTIAL_HOSTS")
    vertex = Connection(endpoint, provider="vertex", env=env | regions, unset=_FILE_VARIABLES)
    if not (table.key_env or is_on(variables, _SKIP_AUTH)):
        return replace(vertex, subscription=_default_credentials(name, variables, () if named else origins))
    key = first_set(variables, table.key_env or "ANTHROPIC_AUTH_TOKEN")
    if table.key_env and not key:
        raise no_credential(name, f"Set {table.key_env}.")
    if not (table.key_env or named):
        raise SetupError("bad_endpoint", f"{_SKIP_AUTH} is for a gateway. Set ANTHROPIC_VERTEX_BASE_URL too.")
    bearer = replace(vertex, key=key or (_SKIP_AUTH, NO_KEY), key_variable="ANTHROPIC_AUTH_TOKEN")
    return replace(bearer, env={**vertex.env, _SKIP_AUTH: "1"})


def for_gemini(name: str, table: HarnessConfig, variables: Variables) -> Connection:
    named = named_endpoint(table, variables, "GOOGLE_VERTEX_BASE_URL")
    if key := first_set(variables, table.key_env or "GOOGLE_API_KEY"):  # With a key, Gemini names no project or region.
        return Connection(named or Endpoint(_origin("global")), key, provider="vertex", key_variable="GOOGLE_API_KEY")
    if table.key_env:
        raise no_credential(name, f"Set {table.key_env}.")
    project = _required(name, variables, "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID")
    region = region_in(("GOOGLE_CLOUD_LOCATION", _required(name, variables, "GOOGLE_CLOUD_LOCATION")))
    endpoint = named or Endpoint(_origin(region))
    env = {"GOOGLE_CLOUD_PROJECT": project, "GOOGLE_CLOUD_LOCATION": region}
    login = _default_credentials(name, variables, [endpoint.url])
    return Connection(endpoint, subscription=login, provider="vertex", env=env, unset=_FILE_VARIABLES)


def _required(name: str, variables: Variables, *names: str) -> str:
    if not (found := first_set(variables, *names)):
        raise SetupError("bad_endpoint", f"{name} needs {names[0]} to use Vertex AI.")
    return found[1]


def _origin(region: str) -> str:
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com"
    return "https://aiplatform.googleapis.com" if region == "global" else f"https://{region}-aiplatform.googleapis.com"


def _default_credentials(name: str, variables: Variables, origins: Sequence[str]) -> Subscription:
    """Google's application default credentials. Each secret counts as the identity, so none is ever copied back."""
    named = variables.get("GOOGLE_APPLICATION_CREDENTIALS")
    file = Path(named or Path(variables.get("CLOUDSDK_CONFIG", "~/.config/gcloud"), _FILE)).expanduser().absolute()
    login = Login(str(file), f".config/gcloud/{_FILE}", (), _SECRETS, (), _SECRETS, takes_turns=False)
    try:
        document = login.read()
    except OSError as error:
        raise no_credential(name, f"{file}: {error.strerror}." if named else "", _ADVICE) from None
    except (ValueError, RecursionError):
        raise no_credential(name, f"{file} is not a JSON object.", _ADVICE) from None
    if (kind := str(document.get("type"))) not in _TOKEN_ORIGINS:
        problem = f"The type of {file} is not one that works in the sandbox: {', '.join(_TOKEN_ORIGINS)}."
        raise no_credential(name, problem)
    own = (str(document.get(field)) for field in ("token_url", "service_account_impersonation_url"))
    return Subscription(login, [*origins, *_TOKEN_ORIGINS[kind], *(url for url in own if is_address(url))])
