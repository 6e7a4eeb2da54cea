"""The linters' gates that `init` writes, with the real tools: each passes a clean file and fails a faulty one."""

import os
import subprocess
import sys

import pytest

from orchestrator.config.detection.project import detect_build
from tests.support.runners import TOOLS
from tests.support.world import require

PYTHON = {"test_a.py": "", "ruff.toml": "fix = true\n[format]\n"}
GO = {"go.mod": "module a\n", ".travis.yml": "script: gofmt -l . && go vet\n", "a/testdata/b.go": "not Go"}
RUST = {
    "Cargo.toml": '[package]\nname = "a"\nedition = "2021"\n',
    ".travis.yml": "script: cargo fmt && cargo clippy -- -D warnings\n",
}


@pytest.mark.parametrize(
    ("name", "files", "path", "clean", "faulty"),
    [
        ("ruff", PYTHON, "a.py", "a = 1\n", "import os\n"),
        ("ruff-format", PYTHON, "a.py", "a = 1\n", "a=1\n"),
        ("gofmt", GO, "a.go", "package a\n", "package  a\n"),
        ("gofmt", GO, "a.go", "package a\n", "package a\nfunc (\n"),
        ("vet", GO, "a.go", "package a\n", "package a\nfunc F(a int) { a = a }\n"),
        ("rustfmt", RUST, "src/lib.rs", "pub fn a() {}\n", "pub fn a( ) {}\n"),
        ("clippy", RUST, "src/lib.rs", "pub fn a() {}\n", "pub fn a() -> u8 { return 1; }\n"),
    ],
    ids=["ruff", "ruff format", "gofmt", "gofmt on a syntax error", "vet", "rustfmt", "clippy"],
)
def test_a_linters_gate_can_pass_and_can_fail(tmp_path, monkeypatch, name, files, path, clean, faulty):
    require("the pinned Go and Rust (make runners)", (TOOLS / "compilers/bin").exists())
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:{(TOOLS / 'compilers/bin').resolve()}:{os.defpath}")
    root, variables = tmp_path / "project", {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}

    def run_with(text):
        for file, content in (files | {path: text}).items():
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).write_text(content)
        [gate] = [gate for gate in detect_build(root).gates if gate.name == name]
        return subprocess.run(["sh", "-c", f"exec 2>&1; {gate.run}"], cwd=root, env=variables, stdout=subprocess.PIPE)

    passing, failing = run_with(clean), run_with(faulty)

    assert passing.returncode == 0, passing.stdout
    assert failing.returncode != 0
    assert path.encode() in failing.stdout
