"""One small project for each test runner, and the same three changes to each.

On the base, `add` subtracts. Every change mends that and adds `double`, and they differ in their tests.
"""

import json
from dataclasses import dataclass, replace

from tests.support.runners import TOOLS


@dataclass(frozen=True)
class Project:
    language: str
    gate: str
    base: dict
    code: dict
    tests_file: str
    old_test: str
    """The whole file on the base."""
    test: str
    """A template, of `name`, `actual` and `expected`."""
    import_double: tuple[str, str]
    """What to replace in the file, so that it names `double`."""
    ending: str = ""

    def files(self, tests=(), *, imports_double=False, changed=False):
        text = self.old_test.replace(*self.import_double) if imports_double else self.old_test
        for name, actual, expected in (("zero", "add(0, 0)", 0), *tests):
            text += self.test.format(name=name, actual=actual, expected=expected)
        files = self.base | (self.code if changed else {})
        return files | {self.tests_file: files.get(self.tests_file, "") + text + self.ending}


def _python(gate, old_test, test):
    base = {"calc.py": "def add(a, b):\n    return a - b\n", "Makefile": f"test:\n\t{gate}\n", "tests/__init__.py": ""}
    code = {"calc.py": "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    return 2 * a\n"}
    imports = ("import add", "import add, double")
    return Project("python", "make test", base, code, "tests/test_calc.py", old_test, test, imports)


def _javascript(script, header, check, export="export", module="module"):
    package = json.dumps({"type": module, "scripts": {"test": script}})
    base = {"package.json": package, "calc.js": f"{export}add = (a, b) => a - b;\n", ".gitignore": "node_modules\n"}
    code = {"calc.js": f"{export}add = (a, b) => a + b;\n{export}double = (a) => 2 * a;\n"}
    test = f'  it("{{name}}", () => {{{{\n    {check};\n  }}}});\n'
    old_test = f'{header}\ndescribe("calc", () => {{\n'
    return Project(
        "node", "npm test", base, code, "calc.test.js", old_test, test, ("{ add }", "{ add, double }"), "});\n"
    )


_TAPE = (TOOLS / "js/node_modules/tape").resolve()
_ESM = 'import { add } from "./calc.js";'
_EXPECT = "expect({actual}).toBe({expected})"
_GO = "package calc\n\nfunc add(a, b int) int { return a - b }\n"
_RUST = "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n"
CARGO_TOML = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'

PROJECTS = {
    "pytest": _python(
        "python -m pytest -q", "from calc import add\n", "\n\ndef test_{name}():\n    assert {actual} == {expected}\n"
    ),
    "unittest": _python(
        "python -m unittest",
        "import unittest\nfrom calc import add\n\n\nclass Calc(unittest.TestCase):",
        "\n    def test_{name}(self):\n        self.assertEqual({actual}, {expected})\n",
    ),
    "jest": _javascript("jest", 'const { add } = require("./calc.js");', _EXPECT, "exports.", "commonjs"),
    "vitest": _javascript("vitest run --globals", _ESM, _EXPECT, "export const "),
    "node": _javascript(
        "node --test",
        f'import assert from "node:assert";\nimport {{ describe, it }} from "node:test";\n{_ESM}',
        "assert.equal({actual}, {expected})",
        "export const ",
    ),
    "mocha": _javascript(
        "mocha --bail '*.test.js'",
        f'import assert from "node:assert";\n{_ESM}',
        "assert.equal({actual}, {expected})",
        "export const ",
    ),
    "tape": replace(
        _javascript("tape '*.test.js'", "", "", "exports.", "commonjs"),
        old_test=f'const test = require("{_TAPE}");\nconst {{ add }} = require("./calc.js");\n',
        test='test("{name}", (t) => {{\n  t.equal({actual}, {expected});\n  t.end();\n}});\n',
        ending="",
    ),
    "go": Project(
        "go",
        "GOCACHE={stage}/go go test ./...",
        {"go.mod": "module calc\n\ngo 1.21\n", "calc.go": _GO},
        {"calc.go": _GO.replace("-", "+") + "\nfunc double(a int) int { return 2 * a }\n"},
        "calc_test.go",
        'package calc\n\nimport "testing"\n',
        "\nfunc Test_{name}(t *testing.T) {{\n\tif {actual} != {expected} {{\n\t\tt.Fail()\n\t}}\n}}\n",
        ('"testing"\n', '"testing"\n\nvar twice = double\n'),
    ),
    "cargo": Project(
        "rust",
        "cargo test -q",
        {"Cargo.toml": CARGO_TOML, "src/lib.rs": _RUST, ".gitignore": "target\nCargo.lock\n"},
        {"src/lib.rs": _RUST.replace("a - b", "a + b") + "\npub fn double(a: i32) -> i32 {\n    2 * a\n}\n"},
        "src/lib.rs",
        "\n#[cfg(test)]\nmod tests {\n    use super::{add};\n",
        "\n    #[test]\n    fn {name}() {{\n        assert_eq!({actual}, {expected});\n    }}\n",
        ("{add}", "{add, double}"),
        "}\n",
    ),
}
