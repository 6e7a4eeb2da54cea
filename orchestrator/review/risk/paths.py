"""What a file's path says about it."""

import posixpath
import re

from orchestrator.domain.changes import Edit

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_AREAS = {
    "auth": re.compile(
        r"\b(o?auth[nz]?|authenticat\w+|authori[sz]\w+|oidc|openid|saml|sso|jwt|log ?in|logout|sign ?in"
        r"|rbac|acls?|permissions?|access control|passwords?|passwd|csrf|mfa|totp)\b"
    ),
    "payments": re.compile(r"\b(payments?|billing|invoic(es?|ing)|refunds?|payouts?|stripe|paypal)\b"),
    "secrets": re.compile(r"\b(secrets?|credentials?|keystore|keyring|vault|(api|private) ?keys?)\b"),
    "migrations": re.compile(r"\b(migrations?|migrate|alembic|flyway|liquibase)\b"),
}
_KEY_FILE = re.compile(
    r"(^\.env(\.(?!example|sample|template|dist).*)?|\.(env|pem|key|p12|pfx|jks)|^id_(rsa|dsa|ecdsa|ed25519)"
    r"|^\.(netrc|pypirc|htpasswd))$"
)
_DOCUMENT = re.compile(r"\.(mdx?|rst|adoc|png|jpe?g|gif|svg|webp|ico)$|^docs?/.*\.(txt|html|pdf)$", re.I)
_CI = re.compile(
    r"^(\.(github|gitea|forgejo)/(workflows|actions)|\.(circleci|buildkite|woodpecker|husky)"
    r"|\.gitlab/ci|\.?ci)/"
    r"|(^|/)(jenkinsfile|(\.gitlab-ci|\.travis|\.drone|\.woodpecker|\.cirrus|\.?appveyor|azure-pipelines"
    r"|bitbucket-pipelines|cloudbuild|\.pre-commit-config)\.ya?ml)$",
    re.I,
)
_PIPELINE = re.compile(
    r"(\.(github|gitea|forgejo)/workflows|\.(circleci|buildkite|woodpecker))/[^/]+\.ya?ml"
    r"|jenkinsfile|(\.drone|\.woodpecker|\.cirrus|azure-pipelines)\.ya?ml",
    re.I,
)
_TEST_FOLDER = re.compile(r"(^|/)([Tt]ests?|__tests__|e2e|testdata)/")
_TEST_NAME = re.compile(
    r"^(test_.*|tests?)\.py$|_test\.(py|go|rs)$|\.(test|spec|cy)\.[cm]?[jt]sx?$|^tests\.rs$"
    r"|^Test[A-Z]\w*\.java$|(Tests?|TestCase|[a-z]IT)\.java$"
)
_SNAPSHOT = re.compile(
    r"\.(snap|snapshot|ambr|golden|expected)$|\.(approved|verified|golden|expected|snap)\.\w+$"
    r"|(^|/)(__(image_|file_)?snapshots__|__fixtures__|test[-_]?data|[^/]+\.[jt]sx?-snapshots)/"
)
_DATA_FOLDER = re.compile(r"(^|/)(fixtures|goldens?|spec/(data|files|support|\w*cassettes))/")
_SETTINGS = re.compile(
    r"^(\.|([jt]sconfig|(docker-)?compose|openapi|swagger)\b|(pyproject|Cargo|ruff)\.toml$)|\.config\.\w+$"
)
_DATA_FILE = re.compile(
    r"\.(json[l5]?|ndjson|ya?ml|toml|[ct]sv|xml|html?|txt|sql|feature|in|out|std(out|err)|dat|bin|png|jpe?g|svg|pdf)$"
)
_MANIFEST = re.compile(
    r"(.*/)?(pyproject\.toml|setup\.(py|cfg)|Pipfile|[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]+"
    r"|environment[^/]*\.ya?ml|pixi\.toml|package\.json|pnpm-workspace\.yaml|Cargo\.toml|go\.(mod|work)|Gemfile"
    r"|[^/]+\.(gemspec|csproj)|composer\.json|pom\.xml|(build|settings)\.gradle(\.kts)?|mix\.exs|pubspec\.yaml"
    r"|\.(python-version|nvmrc|tool-versions|npmrc))"
)
_LOCKFILES = frozenset(
    """
    uv.lock poetry.lock pdm.lock Pipfile.lock pylock.toml pixi.lock conda-lock.yml package-lock.json
    npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb deno.lock go.sum go.work.sum Cargo.lock
    Gemfile.lock composer.lock gradle.lockfile packages.lock.json Package.resolved Podfile.lock pubspec.lock
    mix.lock flake.lock .terraform.lock.hcl
    """.split()  # noqa: SIM905
)


def sides(edit: Edit) -> tuple[str, ...]:
    """The edit's path and, for a rename, the one it had."""
    return (edit.path, edit.old_path) if edit.old_path else (edit.path,)


def words(text: str) -> str:
    """`src/AuthService.java` gives `src auth service java`."""
    return " ".join(_WORD.findall(text)).lower()


def sensitive_areas(path: str) -> list[str]:
    if is_document(path):
        return []
    if _KEY_FILE.search(posixpath.basename(path).lower()):
        return ["secrets"]
    spelled = words(path)
    return [area for area, pattern in _AREAS.items() if pattern.search(spelled)]


def is_document(path: str) -> bool:
    return bool(_DOCUMENT.search(path))


def is_ci(path: str) -> bool:
    return bool(_CI.search(path)) and not is_document(path)


def starts_ci(path: str) -> bool:
    """Whether the path is a pipeline definition that a CI service runs without being told to."""
    return bool(_PIPELINE.fullmatch(path))


def is_manifest(path: str) -> bool:
    """Whether it says what a project's setup installs."""
    return bool(_MANIFEST.fullmatch(path))


def is_lockfile(path: str) -> bool:
    return posixpath.basename(path) in _LOCKFILES


def has_test_name(path: str) -> bool:
    return bool(_TEST_NAME.search(posixpath.basename(path)))


def is_test(path: str) -> bool:
    return has_test_name(path) or bool(_TEST_FOLDER.search(path))


def may_hold_tests(path: str) -> bool:
    return is_test(path) or path.endswith(".rs")


def is_test_data(path: str) -> bool:
    """Whether it is a snapshot, or a file of inputs or expected results."""
    if _SNAPSHOT.search(path):
        return True
    name = posixpath.basename(path)
    if not _DATA_FILE.search(path) or is_lockfile(path) or name.startswith(("requirements", "package.json")):
        return False
    return bool(_DATA_FOLDER.search(path)) or (is_test(path) and not _SETTINGS.search(name))
