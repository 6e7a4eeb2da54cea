from tests.forges.fixtures import gitea, gitea_server, github, live_github, site  # noqa: F401
