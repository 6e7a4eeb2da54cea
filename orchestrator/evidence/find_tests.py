"""Finds the tests, helpers and imports in Python, JavaScript, TypeScript, Go and Rust."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from orchestrator.evidence import syntax
from orchestrator.evidence.outline import Body, Case, Import, Outline, Piece
from orchestrator.evidence.syntax import text

if TYPE_CHECKING:
    from tree_sitter import Node

Suites = tuple[str, ...]
Context = tuple[Piece, ...]

_PYTHON_SETUP = re.compile(r"(?i)(async)?(set_?up|tear_?down)\w*")
_JS_TEST = re.compile(r"[xf]?(it|test|tape|specify)\b(?!\.(describe|before|after|extend|use))")
_JS_SUITE = re.compile(r"([xf]?describe|suite|context|test\.describe)\b")
_JS_PLACEHOLDER = re.compile(r"\$\{.*?\}|%[a-z#$]|\$[\w.]+|\\.", re.DOTALL)
_GO_TEST = re.compile(r"(Test|Fuzz|Example)(?!Main$)([^a-z].*)?")
_RUST_TEST = re.compile(r"#\[(\w+::)*(\w*test|test_case|quickcheck)\b")
_RUST_ONLY_FOR_TESTS = re.compile(r"#\[cfg\((all\((.*, *)?)?test\b")


def outline_of(path: str, source: bytes, *, among_code: bool = False) -> Outline | None:
    """None for another language. `among_code` is for a Rust file of which only the test items count."""
    language, outline = syntax.language_of(path), Outline(path)
    if language is None:
        return None
    root = syntax.parse(language, source)
    if language == "python":
        _python(outline, root, (), ())
    elif language == "go":
        _go(outline, root)
    elif language == "rust":
        _rust(outline, rust_test_items(root) if among_code else list(_rust_items(root)), ())
    else:
        _javascript(outline, root, (), ())
    return outline


def _field(node: Node, name: str) -> str:
    return text(node.child_by_field_name(name))


def _statements(block: Node) -> list[Node]:
    return [node for node in block.named_children if "comment" not in node.type]


def _identifiers(node: Node | None) -> list[Node]:
    return [n for n in syntax.walk(node) if n.type.endswith(("identifier", "identifier_pattern"))] if node else []


def _with_comma(node: Node) -> Piece:
    """An entry of a list, which can be taken out whole."""
    after = node.next_sibling
    return Piece.of(node, after) if after and after.type == "," else Piece.of(node)


def _python(outline: Outline, block: Node, suites: Suites, context: Context) -> None:
    tests, classes = [], []
    for node in _statements(block):
        inner, piece = node.child_by_field_name("definition") or node, Piece.of(node, filler=b"pass")
        name, assigned = _field(inner, "name"), (node.named_children or [node])[0]
        if node.type in ("import_statement", "import_from_statement"):
            outline.imports += _python_imports(node, piece)
        elif inner.type == "function_definition" and name.startswith("test") and "fixture" not in piece.code[0]:
            tests.append((name, piece))
        elif (body := inner.child_by_field_name("body")) and inner.type == "class_definition" and _has_tests(body):
            classes.append((name, body, Piece.of(node, but=[body])))
        elif inner.type.endswith("_definition") and not (_PYTHON_SETUP.fullmatch(name) or "autouse" in piece.words):
            outline.definitions.append((name, piece))
        elif assigned.type == "assignment":
            outline.definitions += [(text(n), piece) for n in _identifiers(assigned.child_by_field_name("left"))]
        elif assigned.type != "string":
            outline.statements.append(piece)
            context += (piece,)
    for name, piece in tests:
        outline.tests[Case(outline.file, suites, name, line=piece.lines[0])] = Body(piece, context)
    for name, body, header in classes:
        _python(outline, body, (*suites, name), (*context, replace(header, lines=header.lines[:1])))


def _has_tests(body: Node) -> bool:
    return bool(re.search(r"\bdef test", text(body)))


def _python_imports(node: Node, statement: Piece) -> Iterator[Import]:
    module, names = _field(node, "module_name"), node.children_by_field_name("name")
    if not names:
        yield Import("*", module, statement, statement)
    for entry in names:
        original = _field(entry, "name") or text(entry)
        name = _field(entry, "alias") or original.partition(".")[0]
        yield Import(name, f"{module} {original}", _with_comma(entry), statement)


def _javascript(outline: Outline, block: Node, suites: Suites, context: Context) -> None:
    found: list[tuple[Node, Context]] = []
    for node in _statements(block) if block.type in ("program", "statement_block") else [block]:
        calls = [inner for inner in syntax.walk(node, lambda n: not _is_js_test(n)) if _is_js_test(inner)]
        piece = Piece.of(node, but=calls, filler=b";")
        if calls:  # What is around them may be a loop over a table of cases.
            found += [(call, (replace(piece, lines=piece.lines[:1]),) if piece.code else ()) for call in calls]
            outline.statements += [piece] if piece.code else []
        elif imports := list(_js_imports(node, piece)):
            outline.imports += imports
        elif names := _js_declared(node):
            outline.definitions += [(name, piece) for name in names]
        else:
            outline.statements.append(piece)
            context += (piece,)
    for call, around in found:
        title, *rest = _js_arguments(call)
        name, pattern = _js_title(title, is_table=".each" in _field(call, "function") or ".for" in text(call)[:20])
        body = next(filter(None, (argument.child_by_field_name("body") for argument in rest)), None)
        if body and _JS_SUITE.match(text(call)):
            header = Piece.of(call, but=[body])
            _javascript(outline, body, (*suites, name), (*context, *around, replace(header, lines=header.lines[:1])))
        else:
            case = Case(outline.file, suites, name, pattern, syntax.lines(call)[0])
            outline.tests[case] = Body(Piece.of(call, filler=b"0"), (*context, *around))


def _js_arguments(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    return _statements(arguments) if arguments and arguments.type == "arguments" else []


def _is_js_test(node: Node) -> bool:
    if node.type != "call_expression" or len(_js_arguments(node)) < 2:
        return False
    called = _field(node, "function")
    return bool(_JS_TEST.match(called) or _JS_SUITE.match(called))


def _js_title(title: Node, *, is_table: bool) -> tuple[str, str | None]:
    if title.type not in ("string", "template_string"):
        return text(title), ".*"
    name = re.sub(r"""\\(['"`])""", r"\1", text(title)[1:-1])
    if not (is_table or "${" in name or "\\" in name or name != name.strip()):
        return name, None
    return name, ".*".join(re.escape(part.strip()) for part in _JS_PLACEHOLDER.split(name))


def _js_declared(node: Node) -> list[str]:
    node = node.child_by_field_name("declaration") or node
    declarators = [child for child in node.named_children if child.type == "variable_declarator"] or [node]
    return [text(name) for child in declarators for name in _identifiers(child.child_by_field_name("name"))]


def _js_imports(node: Node, statement: Piece) -> Iterator[Import]:
    if node.type == "import_statement":
        module, clause = _field(node, "source"), node.named_children[0]
        names = clause if clause.type == "import_clause" else None
    elif required := re.fullmatch(r'(?:const|let|var) [^=]+= require \( ("[^"]+") \)', statement.text):
        module, names = required[1], node.named_children[0].child_by_field_name("name")
    else:
        return
    module, entries = module.strip("'\""), ("import_specifier", "namespace_import", "pair_pattern")
    if names is None:
        yield Import("", module, statement, statement)
    for entry in syntax.walk(names, lambda inner: inner.type not in entries) if names else ():
        if entry.type in entries or entry.type.endswith(("identifier", "identifier_pattern")):
            words = [text(word) for word in _identifiers(entry)]
            yield Import(words[-1], f"{module} {words[0]}", _with_comma(entry), statement)


def _go(outline: Outline, root: Node) -> None:
    for node in _statements(root):
        piece, name = Piece.of(node), _field(node, "name")
        if node.type == "import_declaration":
            for spec in (inner for inner in syntax.walk(node) if inner.type == "import_spec"):
                path = _field(spec, "path").strip('"`')
                bound = _field(spec, "name") or re.sub(r"[./]v\d+$", "", path).rpartition("/")[2].removeprefix("go-")
                outline.imports.append(Import({"_": "", ".": "*"}.get(bound, bound), path, Piece.of(spec), piece))
        elif _GO_TEST.fullmatch(name):  # A suite's method runs as a subtest, which `-run` cannot name by itself.
            pattern = re.escape(name) if node.type == "method_declaration" else None
            outline.tests[Case(outline.file, (), name, pattern, piece.lines[0])] = Body(piece)
        elif name in ("init", "TestMain"):
            outline.statements.append(piece)
        elif name:
            outline.definitions.append((name, piece))
        else:
            specs = (inner for inner in syntax.walk(node) if inner.type.endswith("_spec"))
            outline.definitions += [(text(n), piece) for spec in specs for n in spec.children_by_field_name("name")]


def _rust_items(block: Node) -> Iterator[list[Node]]:
    """Each item, after its attributes and doc comments."""
    item: list[Node] = []
    for node in block.named_children:
        if node.type == "attribute_item" or text(node).startswith("///"):
            item.append(node)
        elif "comment" not in node.type:
            yield [*item, node]
            item = []


def rust_test_items(root: Node) -> list[list[Node]]:
    """The items at the top of a file that are compiled only for its tests."""
    return [item for item in _rust_items(root) if _has(item, _RUST_TEST) or _has(item, _RUST_ONLY_FOR_TESTS)]


def _has(item: Sequence[Node], attribute: re.Pattern[str]) -> bool:
    return any(attribute.match(text(node)) for node in item[:-1])


def _rust(outline: Outline, items: Sequence[Sequence[Node]], suites: Suites) -> None:
    for item in items:
        node, piece = item[-1], Piece.of(*item)
        name, body = _field(node, "name"), node.child_by_field_name("body")
        if node.type == "function_item" and _has(item, _RUST_TEST):
            outline.tests[Case(outline.file, suites, name, line=piece.lines[0])] = Body(piece)
        elif node.type == "mod_item" and body:
            _rust(outline, list(_rust_items(body)), (*suites, name))
        elif argument := node.child_by_field_name("argument"):
            outline.imports += _rust_imports(argument, "", piece)
        elif node.type == "impl_item":
            outline.definitions += [(text(n), piece) for n in _identifiers(node.child_by_field_name("type"))]
        elif name and node.type != "mod_item":
            outline.definitions.append((name, piece))
        else:
            outline.statements.append(piece)


def _rust_imports(node: Node, prefix: str, statement: Piece) -> Iterator[Import]:
    if entries := node if node.type == "use_list" else node.child_by_field_name("list"):
        for entry in _statements(entries):
            yield from _rust_imports(entry, f"{prefix}{_field(node, 'path')}::", statement)
    else:
        source = prefix + text(node)
        name = re.split(r"::|\s", source.removesuffix("::self"))[-1]
        yield Import(name, source, _with_comma(node), statement)
