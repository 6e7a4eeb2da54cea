"""The double's repository and accounts."""

from tests.forges.github_state import REPO, No, State, route

_RIGHTS = {"maintainer": "admin", "bot": "write", "outsider": "read"}


class Accounts(State):
    @route("GET", "")
    def repository(self, who):
        rights = {"admin": who == "maintainer", "push": who != "outsider", "pull": True}
        return 200, {"full_name": REPO, "permissions": rights}

    @route("GET", "/collaborators/{username}/permission")
    def permission(self, who, name):
        if name not in _RIGHTS:
            raise No(404, f"{name} is not a user")
        return 200, {"permission": _RIGHTS[name]}
