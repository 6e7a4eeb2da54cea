from tests.forges.fixtures import gitea, gitea_server, github, hosted, live_github, site  # noqa: F401
