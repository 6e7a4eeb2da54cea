"""The double's repository and accounts."""

from tests.forges.github_state import No, State, route

_RIGHTS = {"maintainer": "admin", "bot": "write", "outsider": "read"}


class Accounts(State):
    def __init__(self, folder):
        super().__init__(folder)
        self.settings = {"archived": False, "has_issues": True}

    @route("PATCH", "")
    def edit_repository(self, who, name=None, **settings):
        if name:
            self.former_names.append(self.name)
            self.name = f"{self.name.partition('/')[0]}/{name}"
            for pull in self.pulls.values():
                pull["head"]["repo"] = pull["base"]["repo"] = {"full_name": self.name}
        self.settings |= settings
        return self.repository(who)

    @route("GET", "")
    def repository(self, who):
        rights = {"admin": who == "maintainer", "push": who != "outsider", "pull": True}
        if who.endswith("[bot]"):  # They are a user's, and an app is none (MemberJunction/MJ, pull request 4389).
            rights = dict.fromkeys(rights, False)
        return 200, {"full_name": self.name, "permissions": rights, **self.settings}

    @route("GET", "/collaborators/{username}/permission")
    def permission(self, who, name):
        if name not in _RIGHTS:
            raise No(404, f"{name} is not a user")
        return 200, {"permission": _RIGHTS[name]}
