import pytest

from orchestrator.evidence import syntax


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "def f():\n    return 'é'\n"),
        ("a.mjs", "const f = () => <b>1</b>\n"),
        ("a.ts", "const n = <number>f()\n"),
        ("a.tsx", "const f = (n: number) => <b>{n}</b>\n"),
        ("a.go", "package a\nfunc f() {}\n"),
        ("a.rs", "fn f() -> u8 { 1 }\n"),
    ],
)
def test_a_file_is_parsed_by_the_grammar_of_its_suffix(path, source):
    language = syntax.language_of(path)

    assert not syntax.parse(language, source.encode()).has_error
    assert syntax.parse(language, source.encode() + b"((").has_error


def test_a_deep_tree_is_walked_in_order_with_its_lines():
    root = syntax.parse("python", ("x = (" + " +\n".join(map(str, range(1, 5001))) + ")\n").encode())

    numbers = [node for node in syntax.walk(root) if node.type == "integer"]

    assert [list(syntax.lines(node)) for node in numbers] == [[int(syntax.text(node))] for node in numbers]
    assert syntax.lines(root) == range(1, 5001)
