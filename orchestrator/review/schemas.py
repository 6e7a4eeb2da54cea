"""The JSON Schemas of replies: the published ones, and the tighter ones made for a single run."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from orchestrator.domain.model import Model
from orchestrator.domain.plans import PlannerReport
from orchestrator.domain.reports import ImplementerReport, ReviewerReport, VerifierReport
from orchestrator.review.extraction import Json
from orchestrator.review.reply_form import ReplyForm

MODELS: dict[str, type[Model]] = {
    "planner": PlannerReport,
    "implementer": ImplementerReport,
    "reviewer": ReviewerReport,
    "verifier": VerifierReport,
}
_generating = threading.Lock()
"""Keeps steps that start together from each generating the same schema."""


def published(name: str) -> Json:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": name, **plain(name)}


def plain(name: str) -> Json:
    """A reply's schema with no `$schema` and no references, which is the form that every CLI accepts."""
    with _generating:
        generated = _generated(name)
    return _flattened(generated, generated.get("$defs", {}))


@cache
def _generated(name: str) -> Json:
    return MODELS[name].model_json_schema()


def _flattened(node: Json, definitions: Json) -> Json:
    if "$ref" in node:
        return _flattened(definitions[node["$ref"].rpartition("/")[2]], definitions)
    flat = {key: value for key, value in node.items() if key not in ("$defs", "title", "default", "anyOf")}
    if "anyOf" in node:
        return _nullable(_flattened(node["anyOf"][0], definitions)) | flat
    if "properties" in node:
        flat["properties"] = {key: _flattened(value, definitions) for key, value in node["properties"].items()}
    if "items" in node:
        flat["items"] = _flattened(node["items"], definitions)
    return flat


def _nullable(node: Json) -> Json:
    return node | {"type": [node["type"], "null"]}


def for_review(form: ReplyForm, criteria: Sequence[str], findings: Sequence[str]) -> Json:
    """The reviewer's schema for one run: it has the form's keys, demands coverage and prior, and lists the valid ids.

    It does not name the round, since providers put the schema at the start of what they cache.
    """
    schema = _only(plain("reviewer"), form)
    fields = schema["properties"]
    fields["findings"]["items"] = _only(fields["findings"]["items"], form)
    demanded = {"coverage": True, "prior": bool(findings), "patch_chain": form.needs_patch_chain}
    for key in filter(demanded.__getitem__, demanded):
        schema["required"] = [*schema["required"], key]
        fields[key]["type"] = fields[key]["type"][0]
    for key, ids in (("criteria", criteria), ("prior", findings)):
        if ids:
            answer = fields[key]["items"]["properties"]
            answer["id"] = answer["id"] | {"enum": [*ids, None] if key == "criteria" else list(ids)}
    return schema


def _only(node: Json, form: ReplyForm) -> Json:
    return node | {"properties": {key: value for key, value in node["properties"].items() if key in form}}


def strict(node: Json) -> Json:
    """The form that OpenAI's structured output needs: every key required, and no others allowed."""
    result: dict[str, Any] = {key: value for key, value in node.items() if key != "minLength"}
    if "properties" in node:
        result["properties"] = {key: strict(value) for key, value in node["properties"].items()}
        result["required"] = list(node["properties"])
        result["additionalProperties"] = False
    if "items" in node:
        result["items"] = strict(node["items"])
    return result
