"""Azure OpenAI, through its `/openai/v1` API."""

import re

from orchestrator.config.harness import HarnessConfig
from orchestrator.domain.errors import SetupError
from orchestrator.harnesses.connection import Connection, Endpoint, Variables, first_set, named_endpoint, no_credential


def for_codex(name: str, table: HarnessConfig, variables: Variables) -> Connection:
    resource = named_endpoint(table, variables, "AZURE_OPENAI_ENDPOINT")
    if resource is None:
        advice = f"Set AZURE_OPENAI_ENDPOINT, or base_url under [harnesses.{name}]."
        raise SetupError("bad_endpoint", f"{name} needs the address of your Azure resource. {advice}")
    variable = table.key_env or "AZURE_OPENAI_API_KEY"
    if not (key := first_set(variables, variable)):
        raise no_credential(name, f"Set {variable}.")
    origin = re.sub(r"/openai(/v1)?$", "", resource.url)
    return Connection(Endpoint(origin, resource.named_by, "/openai/v1"), key, provider="azure")
