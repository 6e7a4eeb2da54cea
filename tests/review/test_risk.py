import difflib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.domain.changes import Edit
from orchestrator.review.risk.classify import PathRules, classify

WORKFLOW = ".github/workflows/ci.yml"
TOKEN = "ghp" + "_" + "k7Qm2Zp9Lw4Rt8Vb1Nc6Hd3Js5Fg0AeYuIo2"
PASSWORD = "v8Kq" + "2mZx" + "9Lp4w"


def edit_of(path, old, new):
    before, after = (old or "").splitlines(), (new or "").splitlines()
    changes = [op for op in difflib.SequenceMatcher(None, before, after).get_opcodes() if op[0] != "equal"]
    return Edit(
        path,
        "added" if old is None else "deleted" if new is None else "modified",
        added=tuple((n + 1, after[n]) for *_, start, end in changes for n in range(start, end)),
        removed=tuple(line for _, start, end, *_ in changes for line in before[start:end]),
    )


def change(files, **rules):
    """Classify a change given as {path: (old text, new text)}."""
    edits = [edit_of(path, *texts) for path, texts in files.items()]
    return classify(edits, PathRules(**rules), read=lambda side, path: files[path][side == "head"], base_links={})


def edited(*edits, links=None, labels=(), **rules):
    edits = [Edit(edit, "modified") if isinstance(edit, str) else edit for edit in edits]
    return classify(edits, PathRules(**rules), read=lambda side, path: None, base_links=links or {}, labels=labels)


def link(path, target):
    return Edit(path, "added", link=target)


def renamed(old, new):
    return Edit(new, "renamed", old_path=old)


def kinds(result):
    return {flag.kind for flag in result.flags}


def names(result):
    return [dependency.name for dependency in result.dependencies_added]


class TestWholeChange:
    def test_a_small_change_with_a_new_test_is_low_and_reads_no_file(self):
        edits = [
            edit_of("src/cart.py", "total = 0\n", "total = sum(prices)\n"),
            edit_of("tests/test_cart.py", None, "def test_total():\n    assert total([1, 2]) == 3\n"),
        ]
        result = classify(edits, PathRules(), read=lambda side, path: pytest.fail(path), base_links={})
        assert (result.risk_level, result.reasons, result.flags, result.triggers) == ("low", (), (), ())
        assert [(file.added, file.removed, file.risky) for file in result.files] == [
            (1, 1, False),
            (2, 0, False),
        ]

    def test_a_manifest_is_read_once_on_each_side(self):
        reads = []
        classify([Edit("pyproject.toml", "modified")], PathRules(), read=lambda *a: reads.append(a), base_links={})
        assert sorted(reads) == [("base", "pyproject.toml"), ("head", "pyproject.toml")]

    def test_exempt_files_are_flagged_without_raising_the_risk(self):
        result = edited("web/yarn.lock", Edit("a.py", "added", generated=True), Edit("b", "added", binary=True))
        assert [file.exempt for file in result.files] == ["lockfile", "generated", "binary"]
        assert [flag.kind for flag in result.flags] == ["exempt"] * 3
        assert result.risk_level == "low"

    def test_code_renamed_to_a_lockfile_is_not_exempt(self):
        assert edited(renamed("limits.py", "uv.lock")).files[0].exempt is None

    def test_a_huge_change_has_few_reasons_and_every_flag(self):
        result = edited(*(f"deploy/{n}.tf" for n in range(300)), protected=["deploy/"])
        assert result.reasons == ("protected path: deploy/0.tf, deploy/1.tf, deploy/2.tf, and 297 more",)
        assert len(result.flags) == 300

    @settings(deadline=None)
    @given(
        st.sampled_from(
            [
                *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.txt", "package.json"),
                *(
                    "go.mod",
                    "Cargo.toml",
                    "Makefile",
                    WORKFLOW,
                    "test_a.py",
                    "a.test.js",
                    "a.rs",
                    "ATest.java",
                ),
            ]
        ),
        *[st.text() | st.lists(st.sampled_from([*"[]{}():=-,\"'\n #@", "on", "assert", "test"])).map("".join)] * 2,
    )
    def test_any_text_in_any_known_file_is_classified(self, path, old, new):
        assert [file.path for file in change({path: (old, new)}).files] == [path]


class TestPaths:
    @pytest.mark.parametrize(
        ("path", "level"),
        [
            *[(path, "low") for path in ("author.py", "tokenizer.py", "docs/auth.md", ".env.example")],
            *[(path, "medium") for path in (WORKFLOW, ".gitlab-ci.yml", "Jenkinsfile", "tests/test_auth.py")],
            *[(path, "critical") for path in ("AuthService.java", "user_auth.go", "OAuth2Client.ts", ".env")],
            *[(path, "critical") for path in ("billing/tax.py", "db/migrations/1.sql", "secrets.yml", "a.pem")],
        ],
    )
    def test_default_patterns_match_whole_words(self, path, level):
        result = edited(path)
        assert result.risk_level == level
        assert result.files[0].risky == bool(result.reasons) == (level != "low")

    @pytest.mark.parametrize(
        ("key", "level"), [("critical", "critical"), ("medium", "medium"), ("review_required", "medium")]
    )
    def test_configured_patterns_apply_to_both_sides_of_a_rename(self, key, level):
        assert edited(renamed("core/a.py", "b.py"), **{key: ["core/"]}).risk_level == level

    @pytest.mark.parametrize(
        ("edit", "trigger"),
        [
            ("src/login.py", "auth"),
            ("api/users.go", "public_api"),
            (edit_of("pkg/__init__.py", "from .a import b\n", ""), "public_api"),
            ("alembic/versions/1.py", "migration"),
            ("msg/user.proto", "wire_format"),
            (".goreleaser.yml", "release"),
        ],
    )
    def test_sensitive_files_call_for_more_reviewers(self, edit, trigger):
        assert edited(edit).triggers == (trigger,)

    def test_more_than_ten_files_call_for_more_reviewers(self):
        files = [f"m{n}.py" for n in range(11)]
        assert (edited(*files[:10]).triggers, edited(*files).triggers) == ((), ("many_files",))

    def test_a_security_label_calls_for_more_reviewers(self):
        assert edited("a.py", labels=["area/Security"]).triggers == ("security_label",)
        assert edited("a.py", labels=["bug"]).triggers == ()


class TestProtection:
    PATTERNS = ("deploy/", "infra/prod/", "*.tf", "**/keys/live", "!agent-flow.toml", "!.agent-flow-roles/")

    @pytest.mark.parametrize(
        ("edit", "links"),
        [
            ("agent-flow.toml", {}),
            ("Agent-Flow.TOML", {}),
            (".agent-flow-roles/reviewer.md", {}),
            ("DEPLOY/run.sh", {}),
            ("odd\nname/main.tf", {}),
            (Edit("deploy/run.sh", "deleted"), {}),
            (renamed("deploy/run.sh", "run.sh"), {}),
            (renamed("run.sh", "deploy/run.sh"), {}),
            (link("src/x", "../deploy/run.sh"), {}),
            (link("x", "deploy"), {}),
            (link("x", "short/prod/db.yml"), {"short": "infra"}),
            (link("deploy", "mine"), {}),
            (link("infra", "mine"), {}),
            (link("app/keys", "mine"), {}),
            (link(".agent-flow-roles", "mine"), {}),
            (Edit("deploy", "deleted"), {"deploy": "ops"}),
            ("conf/flow.toml", {"agent-flow.toml": "conf/flow.toml"}),
            ("ops/run.sh", {"deploy": "ops"}),
            ("ops/prod/db.yml", {"infra": "ops"}),
            ("real/flow.toml", {"agent-flow.toml": "conf/flow.toml", "conf": "real"}),
            (link("conf", "mine"), {"agent-flow.toml": "conf/flow.toml", "conf": "real"}),
            (link("conf", "mine"), {"agent-flow.toml": "conf/flow.toml"}),
        ],
    )
    def test_every_way_into_a_protected_path_is_critical(self, edit, links):
        result = edited(edit, links=links, protected=self.PATTERNS)
        assert result.risk_level == "critical"
        assert result.protected_paths
        assert result.files[0].protected
        assert result.files[0].risky

    @pytest.mark.parametrize(
        ("edit", "links"),
        [
            ("examples/agent-flow.toml", {}),
            ("deployment.py", {}),
            (link("latest", "v2"), {}),
            ("conf/other.toml", {"agent-flow.toml": "conf/flow.toml"}),
            ("ops/staging/db.yml", {"infra": "ops"}),
            (link("c", "a"), {"a": "b", "b": "a", "d/up": "../d"}),
        ],
    )
    def test_the_neighbours_of_a_protected_path_are_free(self, edit, links):
        assert edited(edit, links=links, protected=self.PATTERNS).risk_level == "low"

    @pytest.mark.parametrize("target", ["/srv/app/agent-flow.toml", "../../elsewhere"])
    def test_a_link_out_of_the_repository_is_flagged(self, target):
        assert kinds(edited(link("src/x", target))) == {"outside_link"}


def npm(**sections):
    return json.dumps(sections)


class TestDependencies:
    @pytest.mark.parametrize(
        ("path", "text", "added"),
        [
            ("pyproject.toml", "[project]\ndependencies = [\"Py_Yaml[c]>=6; os_name=='nt'\"]", ["py-yaml"]),
            ("pyproject.toml", '[project]\nname="me"\noptional-dependencies.x = ["a", "me[y]"]', ["a"]),
            ("pyproject.toml", '[dependency-groups]\ndev = ["a", {include-group = "x"}]', ["a"]),
            ("pyproject.toml", '[build-system]\nrequires = ["a"]', ["a"]),
            ("pyproject.toml", '[tool.poetry]\ndependencies.python="3"\ngroup.x.dependencies.a="1"', ["a"]),
            (
                "requirements-dev.txt",
                "-r requirements.txt\n-e .\n# b\na==1 \\\n  --hash=sha256:0  # c",
                ["a"],
            ),
            ("requirements/ci.txt", "a", ["a"]),
            (
                "setup.cfg",
                "[options]\ninstall_requires =\n  a>1\n[options.extras_require]\nx = b; c",
                [*"abc"],
            ),
            (
                "setup.py",
                'R = ["a"]\nR.append("b")\nsetup(install_requires=R, extras_require={"x": ["c"]})',
                [*"abc"],
            ),
            ("Pipfile", '[packages]\na = "*"\n[dev-packages]\nb = {version = "*"}', ["a", "b"]),
            (
                "package.json",
                npm(dependencies={"@s/a": "^1"}, devDependencies={"x": "npm:b@2"}),
                ["@s/a", "b"],
            ),
            (
                "go.mod",
                "module m\nrequire x.io/a v1.0.0\nrequire (\n x.io/b v1.0.0 // c\n)",
                ["x.io/a", "x.io/b"],
            ),
            (
                "Cargo.toml",
                '[target."cfg(unix)".dependencies]\na="1"\n[workspace.dependencies]\nb="1"',
                ["a", "b"],
            ),
            ("Cargo.toml", '[dev-dependencies]\nx = {package = "a", version = "1"}', ["a"]),
        ],
    )
    @pytest.mark.parametrize("encode", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
    def test_additions_are_named(self, path, text, added, encode):
        result = change({path: (None, encode(text))})
        assert (names(result), kinds(result), result.risk_level) == (added, {"dependency_added"}, "medium")

    @pytest.mark.parametrize(
        "files",
        [
            {"requirements.txt": ("a==1\nB_c==1\ngone", "b-c==2\na==2")},
            {"package.json": (npm(devDependencies={"a": "1"}), npm(dependencies={"a": "2"}))},
            {"go.mod": ("require x.io/a v1.0.0", "require x.io/a/v2 v2.0.0")},
            {"requirements.txt": ("a", None), "pyproject.toml": ("", '[project]\ndependencies = ["a"]')},
        ],
    )
    def test_a_bump_reorder_or_move_adds_nothing(self, files):
        assert change(files).risk_level == "low"

    @pytest.mark.parametrize(
        ("path", "old", "new"),
        [
            ("requirements.txt", "a==1", "a @ git+https://example.org/a"),
            ("requirements.txt", "a==1", "-e git+https://example.org/fork.git#egg=a"),
            ("requirements.txt", "a", "--extra-index-url https://example.org/simple\na"),
            ("pyproject.toml", "", '[tool.uv.sources]\na = {git = "https://example.org/a"}'),
            ("package.json", npm(dependencies={"a": "1"}), npm(dependencies={"a": "someone/a"})),
            ("package.json", npm(), npm(overrides={"a": {"b": "https://example.org/b.tgz"}})),
            ("go.mod", "require x.io/a v1.0.0", "require x.io/a v1.0.0\nreplace x.io/a => y.io/a v1.0.0"),
            ("Cargo.toml", 'dependencies.a = "1"', 'dependencies.a = {git = "https://example.org/a"}'),
            ("Cargo.toml", "", '[patch.crates-io]\na = {path = "../a"}'),
        ],
    )
    def test_a_new_source_is_flagged_and_is_no_addition(self, path, old, new):
        assert kinds(change({path: (old, new)})) == {"dependency_source"}

    @pytest.mark.parametrize(
        ("path", "text"),
        [
            ("pyproject.toml", "[project"),
            ("pyproject.toml", "project.dependencies = 5"),
            ("package.json", "[]"),
            pytest.param("package.json", "[" * 100_000, id="deep"),
            ("setup.py", "setup(\0"),
            ("setup.cfg", "no section"),
            ("requirements.txt", "<<<<<<< ours"),
            ("go.mod", "require (\n"),
        ],
    )
    def test_an_unparsable_manifest_is_flagged(self, path, text):
        result = change({path: ("", text)})
        assert (kinds(result), result.risk_level) == ({"manifest_unreadable"}, "medium")


class TestSecrets:
    @pytest.mark.parametrize(
        ("path", "line", "value"),
        [
            ("a.py", 'client = Client("{}")', TOKEN),
            ("a.js", "const id = '{}'", "AKIA" + "Q7ZM2PLW4RT6VB3N"),
            ("a.py", 'DB_PASSWORD: str = "{}"', PASSWORD),
            ("a.json", '"apiKey": "{}",', PASSWORD),
            ("compose.yml", "  DB_PASSWORD: {}", PASSWORD),
            ("notes.md", "postgres://app:{}@db/app", PASSWORD),
            ("requirements.txt", "git+https://{}@example.org", TOKEN),
            ("uv.lock", 'url = "https://ci:{}@example.org/simple"', PASSWORD),
            ("a.txt", "{}", "-----BEGIN RSA " + "PRIVATE KEY-----"),
        ],
    )
    def test_a_secret_is_critical_and_never_quoted(self, path, line, value):
        result = change({path: ("", "\n" + line.format(value))})
        assert result.risk_level == "critical"
        assert [(flag.file, flag.line) for flag in result.flags if flag.kind == "secret"] == [(path, 2)]
        assert value.lower() not in result.model_dump_json().lower()

    @pytest.mark.parametrize(
        "line",
        [
            'key = "' + "AKIA" + 'IOSFODNN7EXAMPLE"',
            'token = "' + "ghp" + "_" + "x" * 36 + '"',
            'password = "${DB_PASSWORD_2}"',
            'api_key = "your-key-goes-here-123"',
            'secret = "prod/db/main-v2"',
            'password = os.environ["PASSWORD"]',
            "token = base64_decoded_value",
            'password = "password123"',
            'url = "postgres://user:password@localhost/db"',
            'text.startswith("-----BEGIN ' + 'PRIVATE KEY-----")',
        ],
    )
    def test_placeholders_and_lookups_are_not_secrets(self, line):
        assert change({"a.py": ("", line)}).flags == ()

    def test_removing_a_secret_is_not_flagged(self):
        assert change({"a.py": (f'key = "{TOKEN}"', "")}).flags == ()


TESTS = {
    "tests/test_a.py": "def test_a():\n    run()\n    assert f(1) == 2\n",
    "a.test.ts": "it('a', () => {\n  run();\n  expect(f(1)).toBe(2);\n});\n",
    "a_test.go": "func TestA(t *testing.T) {\n\trun()\n\tassert.Equal(t, 2, f(1))\n}\n",
    "src/a.rs": "#[test]\nfn a() {\n    run();\n    assert_eq!(f(1), 2);\n}\n",
    "ATest.java": "@Test\nvoid a() {\n  run();\n  assertEquals(2, f(1));\n}\n",
}
PYTHON, JS, GO, RUST, JAVA = TESTS


def rewritten(path, old, new):
    assert old in TESTS[path]
    return change({path: (TESTS[path], TESTS[path].replace(old, new))})


class TestWeakenedTests:
    @pytest.mark.parametrize("path", TESTS)
    @pytest.mark.parametrize("left", [None, ""])
    def test_a_deleted_test_is_flagged(self, path, left):
        result = change({path: (TESTS[path], left)})
        assert (kinds(result), result.risk_level) == ({"test_deleted", "assertion_removed"}, "medium")

    @pytest.mark.parametrize("path", TESTS)
    def test_a_test_moved_to_another_file_is_not_flagged(self, path):
        assert change({path: (TESTS[path], None), f"more/{path}": (None, TESTS[path])}).flags == ()

    def test_a_test_moved_out_of_the_tests_is_flagged(self):
        assert "test_deleted" in kinds(change({PYTHON: (TESTS[PYTHON], ""), "a.py": (None, TESTS[PYTHON])}))

    def test_a_test_file_renamed_out_of_the_runners_sight_is_flagged(self):
        assert kinds(edited(renamed(PYTHON, "tests/old_a.py"))) == {"test_deleted"}
        assert kinds(edited(renamed(PYTHON, "tests/test_b.py"))) == set()

    @pytest.mark.parametrize(
        ("path", "old", "new", "expected"),
        [
            (PYTHON, "def test_a", "def _test_a", {"test_deleted"}),
            (JAVA, "@Test\n", "", {"test_deleted"}),
            (PYTHON, "def", "@pytest.mark.skip\ndef", {"test_skipped"}),
            (PYTHON, "run()", "self.skipTest('later')", {"test_skipped"}),
            (JS, "it(", "it.skip(", {"test_skipped"}),
            (JS, "it(", "it.only(", {"test_skipped"}),
            (JS, "it(", "xit(", {"test_skipped"}),
            (GO, "run()", "t.Skip()", {"test_skipped"}),
            (GO, "func", "//go:build ignore\nfunc", {"test_skipped"}),
            (RUST, "fn", "#[ignore]\nfn", {"test_skipped"}),
            (JAVA, "@Test", "@Disabled\n@Test", {"test_skipped"}),
            (PYTHON, "assert", "# assert", {"assertion_removed"}),
            (JS, "expect", "// expect", {"assertion_removed"}),
            (PYTHON, " == 2", "", {"assertion_removed"}),
            (PYTHON, "f(1) == 2", "True", {"assertion_removed", "assertion_trivial"}),
            (PYTHON, "== 2", "== 2 or True", {"assertion_removed", "assertion_trivial"}),
            (PYTHON, "f(1) == 2", "(f(1) == 2, 'why')", {"assertion_removed", "assertion_trivial"}),
            *[(path, "f(1)", "2", {"assertion_removed", "assertion_trivial"}) for path in TESTS],
        ],
    )
    def test_a_test_that_proves_less_is_flagged(self, path, old, new, expected):
        assert kinds(rewritten(path, old, new)) == expected

    @pytest.mark.parametrize(
        ("path", "old", "new"),
        [
            (PYTHON, "f(1) == 2", "(\n        f(\n            1,\n        )\n        == 2\n    )  # why"),
            (PYTHON, "test_a", "test_a_better_name"),
            (PYTHON, "run()", "run('pytest.mark.skip')"),
            (PYTHON, "run()", "assert (1, 'b') in pairs"),
            (JS, "expect(f(1)).toBe(2);", "expect(f(1))\n    .toBe(2)"),
            (JS, "'a'", '"a"'),
            (RUST, "f(1), 2", "\n        f(1),\n        2,\n    "),
        ],
    )
    def test_reformatting_and_renaming_are_not_flagged(self, path, old, new):
        assert rewritten(path, old, new).flags == ()

    def test_an_assertion_outside_the_tests_may_go(self):
        assert change({"a.py": ("assert ready", "")}).flags == ()

    @pytest.mark.parametrize(
        ("path", "old", "new"),
        [
            *[(path, "a", "b") for path in ("pytest.ini", "tox.ini", ".coveragerc", "tests/conftest.py")],
            *[(path, "a", "b") for path in ("jest.config.js", "web/vitest.config.mts")],
            ("pyproject.toml", "", '[tool.pytest.ini_options]\naddopts = "-k fast"'),
            ("setup.cfg", "[coverage:report]\nfail_under = 90", "[coverage:report]\nfail_under = 9"),
            ("package.json", npm(scripts={"test": "jest"}), npm(scripts={"test": "true"})),
            (
                "package.json",
                *(npm(scripts={"test": "npm run unit", "unit": run}) for run in ("jest", "true")),
            ),
            ("Makefile", "test:\n\tpytest\n", "test:\n\t-pytest\n"),
            ("Makefile", *(f"RUN ?= {run}\ntest:\n\t$(RUN)\n" for run in ("pytest", "true"))),
            ("pom.xml", "", "<skipTests>true</skipTests>"),
            ("Cargo.toml", "", "[lib]\ntest = false"),
        ],
    )
    def test_changed_test_configuration_is_flagged(self, path, old, new):
        assert kinds(change({path: (old, new)})) == {"test_config"}

    @pytest.mark.parametrize(
        ("path", "text"),
        [
            ("pyproject.toml", '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"'),
            ("package.json", npm(scripts={"test": "jest", "start": "serve 1"})),
            ("Makefile", "test:\n\tpytest\n\nserve:\n\tserve 1\n"),
        ],
    )
    def test_other_settings_in_the_same_file_may_change(self, path, text):
        assert change({path: (text, text.replace("1", "2"))}).flags == ()


CI = """\
on:
  push:
    paths:
    - src/**
    - lib/**
  pull_request:
jobs:
  build:
    steps:
      - uses: actions/checkout@v4
      - name: Tests
        run: pytest
      - run: |
          ruff check
          mypy
"""


class TestChecks:
    @pytest.mark.parametrize(
        ("old", "new"),
        [
            ("run: pytest", "run: pytest\n        continue-on-error: true"),
            ("mypy", "mypy || true"),
            ("ruff check", "set +e\n          ruff check"),
            ("  build:", "  build:\n    if: ${{ false }}"),
            ("name: Tests", "name: Tests\n        if: github.actor == 'nobody'"),
            ("    - lib/**\n", ""),
            ("- lib/**", "- lib/**\n    - '!src/core/**'"),
            ("  pull_request:", "  pull_request:\n    paths: [docs/**]"),
            ("  pull_request:", "  pull_request:\n    paths-ignore:\n      - src/**"),
            ("  pull_request:", "  pull_request: {branches: [never]}"),
            ("  pull_request:\n", ""),
            ("      - name: Tests\n        run: pytest\n", ""),
            ("mypy", "# mypy"),
            ("run: pytest", "run: pytest -k fast"),
        ],
    )
    def test_switching_a_check_off_is_flagged(self, old, new):
        result = change({WORKFLOW: (CI, CI.replace(old, new))})
        assert (kinds(result), result.review_required) == ({"check_disabled"}, (WORKFLOW,))

    @pytest.mark.parametrize(
        ("old", "new"),
        [
            ("@v4", "@v5"),
            ("name: Tests", "name: Unit tests  "),
            ("mypy\n", "mypy\n      - run: ./report\n        if: failure()\n"),
            ("- lib/**", "- lib/**\n    - app/**"),
            ("\n    - src/**\n    - lib/**", ' ["lib/**", "src/**"]'),
            ("    paths:\n    - src/**\n    - lib/**\n", ""),
            ("jobs:", "  merge_group:\n    branches: [main]\njobs:"),
            ("run: pytest", "run: pytest\n        continue-on-error: false\n        # never || true"),
        ],
    )
    def test_adding_or_widening_checks_is_medium_with_no_flag(self, old, new):
        assert old in CI
        result = change({WORKFLOW: (CI, CI.replace(old, new))})
        assert (result.risk_level, result.flags) == ("medium", ())

    def test_a_filter_on_an_event_from_a_short_list_is_flagged(self):
        assert kinds(change({WORKFLOW: ("on: [push]", "on:\n  push:\n    paths: [a]")})) == {"check_disabled"}

    @pytest.mark.parametrize("edit", [Edit(WORKFLOW, "deleted"), renamed(WORKFLOW, f"{WORKFLOW}.off")])
    def test_removing_a_workflow_is_flagged(self, edit):
        assert kinds(edited(edit)) == {"check_disabled"}

    @pytest.mark.parametrize("new", ["./build || true\npytest", "./build"])
    def test_other_files_are_watched_only_when_they_require_review(self, new):
        files = {"scripts/all.sh": ("./build\npytest", new)}
        assert kinds(change(files, review_required=["scripts/"])) == {"check_disabled"}
        assert kinds(change(files)) == set()
