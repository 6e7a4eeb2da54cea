"""Rust, Go and Java projects, whose one tool both builds and tests."""

from orchestrator.config.detection.build import Build, check
from orchestrator.config.detection.project_files import ProjectFiles, is_installed, table


def cargo(files: ProjectFiles) -> Build | None:
    if not files.has("Cargo.toml"):
        return None
    manifest, checks = files.toml("Cargo.toml"), []
    # At the top of a workspace that is also a package, Cargo would take only that package.
    is_whole = "workspace" in manifest and "default-members" not in table(manifest, "workspace")
    scope = " --workspace" if is_whole else ""
    has_lints = "clippy" in table(manifest, "lints") | table(manifest, "workspace", "lints")
    if (has_lints or files.has("*clippy.toml") or files.ci_runs("clippy")) and is_installed("cargo-clippy"):
        is_strict = files.ci_runs(r"(-D|--deny)[ =]?warnings")
        checks.append(check("clippy", f"cargo clippy{scope}{' -- -D warnings' if is_strict else ''}"))
    if (files.has("*rustfmt.toml") or files.ci_runs(r"cargo( \+\S+)? fmt|rustfmt")) and is_installed("cargo-fmt"):
        checks.append(check("rustfmt", "cargo fmt --all --check"))
    return Build(f"cargo test{scope}", "cargo fetch", tuple(checks), needs=("cargo",))


def go(files: ProjectFiles) -> Build | None:
    if not files.has("go.mod"):
        return None
    checks, recipes = [], files.code("[Mm]akefile", "[Jj]ustfile")
    if files.has(".golangci.*") and is_installed("golangci-lint"):
        checks.append(check("golangci-lint", "golangci-lint run"))
    if files.ci_runs("go vet") or "go vet" in recipes:
        checks.append(check("vet", "go vet ./..."))
    if files.ci_runs("gofmt|go fmt") and is_installed("gofmt"):
        # gofmt passes whatever it finds, so the gate fails on any line that it prints, be it a name or an error.
        checks.append(check("gofmt", "! gofmt -l . 2>&1 | grep -Ev '(^|/)(vendor|testdata)/'"))
    setup = None if files.has("vendor/modules.txt") else "go mod download"
    return Build("go test ./...", setup, tuple(checks), needs=("go",))


def java(files: ProjectFiles) -> Build | None:
    if files.has("pom.xml"):
        return Build("mvn -q test", needs=("mvn",))
    return Build("./gradlew test") if files.has("gradlew") else None
