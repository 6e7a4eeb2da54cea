"""New dependencies, in each kind of manifest."""

import pytest

from tests.support.edits import change, kinds, names, npm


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
                "requirements.txt",
                "a==${V}\nb>=1.*\nc (>=1)\nd --hash=sha256:0\nE.f [x, y] ; os_name=='nt'",
                [*"abcd", "e-f"],
            ),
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
