"""The risk of a change as a whole, its paths and its secrets."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.domain.changes import Edit
from orchestrator.review.risk.classify import PathRules, classify
from tests.support.edits import PASSWORD, TOKEN, WORKFLOW, change, edit_of, edited, kinds, link, renamed

EXEMPT = ("web/yarn.lock", Edit("a.py", "added", generated=True), Edit("b", "added", binary=True))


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
        result = edited(*EXEMPT, "c.py")
        assert [file.exempt for file in result.files] == ["lockfile", "generated", "binary", None]
        assert [flag.kind for flag in result.flags] == ["exempt"] * 3
        assert result.risk_level == "low"

    @pytest.mark.parametrize("edits", [EXEMPT, *zip(EXEMPT)])
    def test_a_change_is_never_exempt_as_a_whole(self, edits):
        result = edited(*edits)
        assert [file.exempt for file in result.files] == [None] * len(edits)
        assert [flag.kind for flag in result.flags] == ["no_source"]

    def test_code_renamed_to_a_lockfile_is_not_exempt(self):
        assert edited(renamed("limits.py", "uv.lock"), "c.py").files[0].exempt is None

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
