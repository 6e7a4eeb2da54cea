"""GitHub's published REST and GraphQL schemas, which `make forges` installs."""

import gc
import json
import re
from functools import cache

import graphql
from jsonschema import Draft7Validator

from tests.forges.gitea_server import TOOLS

_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}
_ANYWHERE = (304, 401, 403, 422)
"""GitHub documents these once, for every operation."""


@cache
def graph():
    document = json.loads((TOOLS / "graphql.json").read_bytes())
    return graphql.build_client_schema(document.get("data", document), assume_valid=True)


@cache
def valid_query(text):
    document = graphql.parse(text)
    for error in graphql.validate(graph(), document):
        raise error
    return document


@cache
def _rest():
    document = json.loads((TOOLS / "rest.json").read_bytes())
    gc.freeze()  # Or every later collection would walk all of it.
    return document


def _resolved(node):
    while "$ref" in node:
        path, node = node["$ref"].split("/")[1:], _rest()
        for part in path:
            node = node[part]
    return node


def _plain(schema):
    """From OpenAPI 3.0 to JSON Schema. A key that an object does not declare is refused: it would be our invention."""
    schema = dict(_resolved(schema))
    for part in map(_resolved, schema.pop("allOf", ())):  # Apart, each would refuse the keys of the others.
        schema["properties"] = schema.get("properties", {}) | part.get("properties", {})
        schema["required"] = schema.get("required", []) + part.get("required", [])
    if "properties" in schema:
        schema["properties"] = {name: _plain(part) for name, part in schema["properties"].items()}
        schema.setdefault("additionalProperties", False)
    if "items" in schema:
        schema["items"] = _plain(schema["items"])
    for key in schema.keys() & {"oneOf", "anyOf"}:
        schema[key] = [_plain(part) for part in schema[key]]
    return {"if": {"type": "null"}, "else": schema} if schema.get("nullable") else schema


def _filled(schema, value):
    """With a blank for each required field that the double has no use for."""
    schema = schema.get("else", schema)
    if isinstance(value, list):
        return [_filled(schema.get("items", {}), item) for item in value]
    if not isinstance(value, dict):
        return value
    parts = schema.get("properties", {})
    blanks = {name: _blank(parts.get(name, {})) for name in schema.get("required", ()) if name not in value}
    return blanks | {name: _filled(parts.get(name, {}), item) for name, item in value.items()}


def _blank(schema):
    if "else" in schema:
        return None
    if "enum" in schema:
        return schema["enum"][0]
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return _blank(choices[0])
    return _BLANKS[schema["type"]] if schema.get("type") in _BLANKS else _filled(schema, {})


@cache
class Operation:
    def __init__(self, method, template):
        self.name, self.spec = f"{method} {template}", _rest()["paths"][template][method.lower()]
        self.parameters = {p["name"]: p["schema"] for p in map(_resolved, self.spec.get("parameters", ()))}
        self._schemas, self._valid = {}, {}

    def check_request(self, query, body):
        for name, value in query.items():
            assert name in self.parameters, f"{self.name} has no parameter {name}"
            Draft7Validator(_plain(self.parameters[name])).validate(
                int(value) if re.fullmatch(r"\d+", value) else value
            )
        if "requestBody" in self.spec:
            Draft7Validator(self._schema("request", self.spec["requestBody"])).validate(body)
        else:
            assert body is None, f"{self.name} takes no body"

    def response(self, status, document):
        """The bytes to send, once they are known to be a documented answer."""
        key = json.dumps([status, document])
        if key not in self._valid:
            assert str(status) in self.spec["responses"] or status in _ANYWHERE, f"{self.name} never gives {status}"
            if schema := self._schema(status, self.spec["responses"].get(str(status), {})):
                document = _filled(schema, document)
                Draft7Validator(schema).validate(document)
            self._valid[key] = b"" if document is None else json.dumps(document).encode()
        return self._valid[key]

    def _schema(self, name, part):
        if name not in self._schemas:
            self._schemas[name] = _plain(
                _resolved(part).get("content", {}).get("application/json", {}).get("schema", {})
            )
        return self._schemas[name]
