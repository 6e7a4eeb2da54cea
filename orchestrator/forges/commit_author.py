"""The name and address by which a forge knows a commit as the token's account's."""

from functools import lru_cache
from urllib.parse import urlsplit

from orchestrator.forges.base import Forge
from orchestrator.forges.github.accounts import Accounts


@lru_cache(maxsize=32)
def commit_author(forge: Forge) -> tuple[str, str]:
    if isinstance(forge, Accounts):
        return forge.commit_author
    user, is_private = forge.client.get("/user"), forge.client.get("/user/settings")["hide_email"]
    hidden = f"{user['login'].lower()}@noreply.{urlsplit(forge.address.url).hostname}"
    return user["full_name"] or user["login"], hidden if is_private else user["email"]
