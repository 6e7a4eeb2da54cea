"""What `init` finds in each kind of project. No tool is run here."""

import json

import pytest

from orchestrator.config.detection.project import default_gates, detect_build
from orchestrator.config.loading import load_config

PYTEST = {"tests/test_a.py": ""}
PACKAGE = '[project]\nname = "a"\n'
TOX = "[tox]\nenvlist = py, lint\n[testenv]\ncommands = pytest\n[testenv:lint]\ncommands = flake8\n"
NOX = "import nox\n@nox.session(python=['3.9'], name='tests')\ndef run(s): ...\n@nox.session\ndef lint(s): ...\n"
CMAKE = {"CMakeLists.txt": "project(a C)\nenable_testing()\n"}
MESON = {"meson.build": "subdir('t')\n", "t/meson.build": "test('a', a)\n"}
HOOKS = "repos:\n- repo: https://me:secret@Hooks.example:8443/a/b\n  rev: v1\n  hooks:\n  - id: ruff-check\n"


def ci(*commands):
    return {".github/workflows/ci.yml": "".join(f"- run: {command}\n" for command in commands)}


def package(scripts, *dependencies, **more):
    content = {"scripts": scripts, "devDependencies": dict.fromkeys(dependencies, "1"), **more}
    return {"package.json": json.dumps(content)}


@pytest.fixture
def detect(tmp_path, monkeypatch):
    """Detects a project of these files, on a machine that has only these programs."""

    def detect(files, programs=""):
        contents = {f"repo/{name}": text for name, text in files.items()} | {f"bin/{n}": "" for n in programs.split()}
        for name, content in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        return detect_build(tmp_path / "repo")

    return detect


def checks(build):
    return {gate.name: gate.run for gate in build.checks}


@pytest.mark.parametrize(
    ("files", "programs", "test"),
    [
        (CMAKE | {"Makefile": "test:\n", "tests/test_script.py": "", "pyproject.toml": "[tool.ruff]"}, "", "ctest"),
        ({"CMakeLists.txt": "# enable_testing()\n", "Makefile": "all test: a\n"}, "cmake", "make test"),
        (CMAKE | MESON, "meson", "meson test"),
        (CMAKE | MESON | ci("meson test -C build"), "cmake meson", "meson test"),
        (CMAKE | MESON, "cmake meson", "ctest"),
        (CMAKE | PYTEST | {"pyproject.toml": PACKAGE}, "cmake", "python3 -m pytest"),
        (PYTEST | {"tox.ini": TOX, "uv.lock": ""}, "tox", "uv run"),
        (PYTEST | {"tox.ini": TOX}, "tox", "tox -e py"),
        (PYTEST | {"tox.ini": TOX}, "", ".venv/bin/tox -e py"),
        ({"tox.toml": "[env_run_base]\ncommands = [['pytest']]"}, "tox", "tox -e py"),
        (PYTEST | {"tox.ini": "[flake8]\n"}, "tox", "python3 -m pytest"),
        (
            PYTEST | {"tox.ini": "[testenv]\ncommands =\n  unit: pytest\n  py{39,310}-it: x\n"},
            "tox",
            "python3 -m pytest",
        ),
        (PYTEST | {"noxfile.py": NOX}, "nox", "nox --force-python python3 -r -s tests"),
        (PYTEST | {"pyproject.toml": "[tool.poetry.dependencies]\npython = '*'"}, "poetry", "poetry run"),
        (PYTEST | {"pyproject.toml": "[tool.poetry.dependencies]\npython = '*'"}, "", "python3 -m pytest"),
        (CMAKE | {"Makefile": "test:\n"}, "make", "make test"),
        (CMAKE | {"Makefile": "test:\n"}, "make cmake", "ctest"),
        ({"justfile": "test *ARGS='-q':\n  ./run {{ARGS}}\n", "Makefile": "test:\n"}, "just", "just test"),
        ({"justfile": "test:\n", "Makefile": "test:\n"}, "", "make test"),
        ({"justfile": "test:\n", "go.mod": ""}, "just", "go test ./..."),
        ({"justfile": "test:\n", "go.mod": ""} | ci("just test"), "just", "just test"),
        ({"Cargo.toml": "[package]\n[workspace]\n"}, "", "cargo test --workspace"),
        ({"pnpm-workspace.yaml": "packages: [a]", "a/package.json": '{"scripts": {"test": "x"}}'}, "", "pnpm -r test"),
        (package({"test": "vitest --coverage"}), "", "CI=true npm test"),
        (package({"test": "vitest run -c vitest.config.ts"}), "", "npm test"),
        (package({"test": "x", "build": "y"}, workspaces=["a"]), "", "npm run build && npm test"),
    ],
)
def test_the_tests_are_run_as_the_maintainers_would(detect, files, programs, test):
    assert f"&& {test}" in f"&& {detect(files, programs).test}"


@pytest.mark.parametrize(
    "files",
    [
        {"justfile": "test name:\n  run {{name}}\ntest := 'a'\n"},
        {"Makefile": "test := a\n.PHONY: test\n"},
        {"meson.build": "project('a')\n# test('a', a)\n"},
        {"noxfile.py": "def tests(: ..."},
        {"pyproject.toml": "tool = 3\nproject = []\ndependency-groups = 'a'", "package.json": '{"scripts": []}'},
        {"tox.ini": b"\x00\xff", "package.json": "[" * 100_000},
    ],
)
def test_what_runs_no_test_gives_no_gate(detect, files):
    assert detect(files, "just tox nox meson").gates == ()


def test_a_broken_file_is_named_with_its_line(detect):
    build = detect({"package.json": '{"scripts":\n{"test": "x",}}', "pyproject.toml": "\n\n```toml"})

    assert set(build.notes) == {
        "package.json is not valid near line 2, so it was ignored.",
        "pyproject.toml is not valid near line 3, so it was ignored.",
    }


def test_tests_that_are_off_by_default_are_turned_on(detect):
    options = ("A_B_BUILD_TESTS", "A_DISABLE_TESTS", "A_FUZZ_TESTS", "A_CUDA_TEST")
    text = "".join(f'option({name} "Some (text)" OFF)\n' for name in options) + 'OPTION(A_TEST "" ON)\ninclude(CTest)'

    assert detect({"CMakeLists.txt": text}).test.startswith("cmake -S . -B .agent-flow-build -DA_B_BUILD_TESTS=ON &&")


def test_mesons_tests_are_turned_on_too(detect):
    options = "option('docs', value: false)\noption('tests', description: 'Build (all)',\n value: 'disabled')"

    assert detect(MESON | {"meson.options": options}).test.startswith(
        "meson setup .agent-flow-build -Dtests=enabled &&"
    )


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        (
            {
                "uv.lock": "",
                "pyproject.toml": "[tool.mypy]\n[dependency-groups]\ndocs = ['sphinx']\ntest = ['pytest']\n"
                "all = [{include-group = 'all'}, {include-group = 'types'}]\ntypes = ['MyPy>=1']\n",
            },
            "uv sync --frozen --all-extras --group test --group all",
        ),
        (
            {"uv.lock": "", "pyproject.toml": "[project.optional-dependencies]\ntest = []\n[tool.uv]\nconflicts = []"},
            "uv sync --frozen --extra test",
        ),
        ({"pyproject.toml": "[tool.poetry.group.test]\noptional = true"}, "poetry install --with test"),
        ({"go.mod": "", "vendor/modules.txt": ""}, None),
        (package({"test": "x"}) | {"yarn.lock": "# a\n__metadata:\n"}, "yarn install --immutable"),
        (package({"test": "x"}) | {"yarn.lock": ""}, "yarn install --frozen-lockfile"),
        (package({"test": "x"}, packageManager="npm@10") | {"yarn.lock": "", "package-lock.json": ""}, "npm ci"),
    ],
)
def test_the_setup_installs_what_the_gates_need(detect, files, setup):
    assert detect(PYTEST | files, "poetry").setup == setup


def test_each_language_gets_its_gates_and_only_the_first_can_stop_every_task(detect, tmp_path):
    files = {"pyproject.toml": PACKAGE, "tox.ini": TOX, "go.mod": "", "package-lock.json": ""}

    build = detect(PYTEST | files | package({"test": "x", "lint": "y"}), "tox npm")

    assert [(gate.name, gate.run, gate.runs_tests, gate.guessed) for gate in build.gates] == [
        ("tests", "tox -e py", True, False),
        ("tests-js", "npm test", True, True),
        ("lint", "tox -e lint", False, True),
        ("lint-js", "npm run lint", False, True),
    ]
    assert build.setup == "tox -e py --notest && (npm ci || true)"
    assert build.notes == ("There is no gate for `go test ./...`, since go is not on PATH.",)
    assert [gate.run for gate in default_gates(tmp_path / "repo")] == [
        "tox -e py --notest && tox -e py",
        "npm ci && npm test",
    ]


@pytest.mark.parametrize(("text", "gates"), [("def test_a(): ...", ["tests", "tests-python"]), ("main()", ["tests"])])
def test_python_tests_beside_another_language_get_a_gate_and_a_script_does_not(detect, text, gates):
    build = detect({"tests/test_a.py": text} | package({"test": "x"}), "npm")

    assert [gate.name for gate in build.gates] == gates


def test_the_indexes_that_only_the_project_names_are_allowed(detect):
    indexes = '[[tool.uv.index]]\nurl = "https://wheels.example/cpu"\n[[tool.poetry.source]]\nname = "PyPI"\n'

    assert detect(PYTEST | {"uv.lock": "", "pyproject.toml": indexes}).hosts == ("wheels.example",)


def test_a_linter_needs_both_its_settings_and_its_program(detect):
    files = {
        "pyproject.toml": f"{PACKAGE}[tool.ruff]\nfix = true\n[tool.pyright]\n[tool.mypy]\nfiles = ['a']\n",
        "requirements-dev.txt": "ruff==1\nblack\n# pyright\n",
        "setup.cfg": "[flake8]\nextend-exclude = docs, # generated\n  old\n",
    }

    assert checks(detect(PYTEST | files, "mypy flake8")) == {
        "ruff": ".venv/bin/ruff check --no-fix .",
        "flake8": "flake8 --extend-exclude docs,old,.venv",
        "mypy": "mypy",
    }


@pytest.mark.parametrize(
    ("files", "programs", "expected"),
    [
        ({"tox.ini": f"{TOX}[testenv:mypy]\ncommands = mypy\n"}, "tox", {"lint": "tox -e lint"}),
        ({"tox.ini": TOX.replace("flake8", "pre-commit run --all-files")}, "tox", {}),
        ({"noxfile.py": NOX}, "nox", {"lint": "nox --force-python python3 -r -s lint"}),
        ({"go.mod": "", ".golangci.yml": ""} | ci("go test ./..."), "gofmt", {}),
        (
            {"go.mod": "", ".golangci.yml": ""} | ci("go vet ./..."),
            "golangci-lint",
            {"golangci-lint": "golangci-lint run", "vet": "go vet ./..."},
        ),
        ({"Cargo.toml": ""}, "cargo-clippy cargo-fmt", {}),
        (
            {"Cargo.toml": "", ".rustfmt.toml": ""} | ci("cargo clippy -- -D warnings"),
            "cargo-clippy cargo-fmt",
            {"clippy": "cargo clippy -- -D warnings", "rustfmt": "cargo fmt --all --check"},
        ),
        (
            package({"test": "x", "lint": "eslint src"}, "eslint", "typescript")
            | {"tsconfig.json": "", ".eslintrc.yml": "", ".prettierrc": ""},
            "",
            {"lint": "npm run lint", "tsc": "npx tsc --noEmit"},
        ),
        (
            package({"test": "x", "build": "y", "typecheck": "tsc"}, workspaces=["a"]),
            "",
            {"types": "npm run build && npm run typecheck"},
        ),
        (package({"test": "x", "pretest": "npm run lint", "lint": "eslint ."}, "eslint") | {".eslintrc": ""}, "", {}),
        (
            package({"test": "x", "lint": "biome lint --write"}, "@biomejs/biome") | {"biome.json": ""},
            "",
            {"biome": "npx biome ci"},
        ),
        (
            package({"test": "x", "prettier:check": "prettier --write src"}, "prettier", prettier={}),
            "",
            {"prettier": "npx prettier --check src"},
        ),
    ],
)
def test_the_checks_are_those_that_the_project_has_set_up_and_that_can_fail(detect, files, programs, expected):
    assert checks(detect(files, programs)) == expected


def test_pre_commit_replaces_the_gates_of_its_hooks_and_gets_its_hosts(detect, tmp_path):
    hooks = f"{HOOKS}  - id: no-commit-to-branch\n  - id: hadolint-docker\n- repo: local\n  hooks: [{{id: own}}]\n"
    files = PYTEST | {"ruff.toml": "", "mypy.ini": "[mypy]", ".pre-commit-config.yaml": hooks}

    build = detect(files, "pre-commit ruff mypy")

    assert list(checks(build)) == ["mypy", "pre-commit"]
    assert checks(build)["pre-commit"].startswith("env SKIP=no-commit-to-branch,hadolint-docker pre-commit run")
    assert build.hosts == ("hooks.example:8443",)
    assert [gate.run for gate in default_gates(tmp_path / "repo")] == ["python3 -m pytest -q"]


@pytest.mark.parametrize(
    ("more", "gates"),
    [
        ("    stages: [pre-push]", ["ruff", "pre-commit"]),
        ("default_stages: [pre-push]", ["ruff", "pre-commit"]),
        ("    language: docker_image", ["ruff", "pre-commit"]),
        ("    stages: [pre-commit, manual]", ["pre-commit"]),
    ],
)
def test_a_linter_keeps_its_gate_if_its_hook_would_not_run(detect, more, gates):
    files = PYTEST | {"ruff.toml": "", ".pre-commit-config.yaml": HOOKS + more}

    assert list(checks(detect(files, "pre-commit ruff"))) == gates


@pytest.mark.parametrize(("lock", "skipped"), [({"uv.lock": ""}, ["absent"]), ({}, ["pylint", "absent"])])
def test_a_hook_whose_program_would_not_be_found_is_skipped_with_a_note(detect, lock, skipped):
    entries = ("pylint", "absent", "sed", "./own.sh")
    hooks = [{"id": entry, "language": "system", "entry": f"{entry} -x"} for entry in entries]
    files = {
        "pyproject.toml": "[dependency-groups]\ndev = ['pylint', 'pre-commit']",
        ".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": hooks}]}),
    }

    build = detect(PYTEST | files | lock, "uv sed")

    assert checks(build)["pre-commit"].startswith(f"env SKIP={','.join(skipped)} ")
    assert build.notes == tuple(f"The hook {name} is skipped, since {name} is not on PATH." for name in skipped)


@pytest.mark.parametrize(
    ("hooks", "programs", "reason"),
    [
        (HOOKS, "", "neither on PATH"),
        (HOOKS.replace("https://me:secret@", "git@"), "pre-commit", "only by HTTP"),
        ("repos: [", "pre-commit", ".pre-commit-config.yaml is not valid near line 1"),
    ],
)
def test_hooks_that_cannot_run_get_a_note_and_no_gate(detect, hooks, programs, reason):
    build = detect({".pre-commit-config.yaml": hooks}, programs)

    assert build.gates == ()
    assert build.hosts == ()
    assert reason in build.notes[0]


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n")])
@pytest.mark.parametrize(
    "files", [{"tox.ini": TOX}, {"noxfile.py": NOX}, {"justfile": "test:\n"}, MESON, {".pre-commit-config.yaml": HOOKS}]
)
def test_a_file_works_however_it_was_saved(detect, files, encoding, line_end):
    clean = detect(files, "tox nox just pre-commit")

    saved = {name: f"{text}# café\n".replace("\n", line_end).encode(encoding) for name, text in files.items()}

    assert clean.gates
    assert detect(saved) == clean


def test_init_writes_all_that_was_found_and_says_what_is_lacking(machine):
    machine.write(PYTEST | {"uv.lock": "", "go.mod": "", ".pre-commit-config.yaml": HOOKS})
    for program in ("pre-commit", "go"):
        (machine.bin / program).touch(0o755)
    found = detect_build(machine.repo)

    machine.do("init", "--force")

    config = load_config(machine.repo)
    assert config.gates == found.gates
    assert config.workspace.setup == found.setup
    assert config.sandbox.hosts == ("hooks.example:8443",)
    machine.machine_config.write_text('[sandbox]\nhosts = ["other.example"]')
    said = machine.flow("init", "--force").out
    assert "fetches from hooks.example:8443" in said
    assert "uv is not on PATH" in said
    assert "Add hooks.example:8443 there" in said
