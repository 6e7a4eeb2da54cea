"""Compares what the release printed with what today's code prints. Keys may be added, and lists of names may grow."""

import re

CLOCK_KEYS = frozenset({"waiting_seconds", "silent_for"})
"""Their values depend on the moment of asking."""
GROWING_KEYS = frozenset({"commands", "required"})
"""The commands that apply to a task, and the keys of a strict schema, which requires even those that may be null."""


def differences(old, new, varying=CLOCK_KEYS, path=""):
    """A line for each. Under a key in `varying`, only the keys and the types of the values are compared."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{path}.{key} is missing" for key in old if key not in new]
        for key in filter(new.__contains__, old):
            before, after = (_types(side[key]) if key in varying else side[key] for side in (old, new))
            if key in GROWING_KEYS and isinstance(before, list) and isinstance(after, list):
                after = [name for name in after if name in before]
            found += differences(before, after, varying, f"{path}.{key}")
        return found
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return [line for index, pair in pairs for line in differences(*pair, varying, f"{path}[{index}]")]
    if _types(old) == _types(new) and old == new:
        return []
    return [f"{path} was {old!r:.400} and is {new!r:.400}"]


def assert_compatible(old, new, varying=CLOCK_KEYS):
    found = differences(old, new, varying)
    assert not found, f"{len(found)} differences from the release:\n" + "\n".join(found)


def _types(value):
    if isinstance(value, dict):
        return {key: _types(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_types, value))
    return "number" if type(value) in (int, float) else type(value).__name__


def without_veto_promise(value):
    """The saved store is paused, so the release was wrong to say when its task in a veto window merges by itself."""
    if isinstance(value, list):
        return list(map(without_veto_promise, value))
    if not isinstance(value, dict):
        return value
    corrected = ("delay", "merges_at") if "veto" in (value.get("waiting_for"), value.get("phase")) else ()
    return {name: without_veto_promise(item) for name, item in value.items() if name not in corrected}


def mask_new_commits(value, known):
    """Hides the ids of commits that are not in `known`. A commit's id depends on when it was made."""
    if isinstance(value, dict):
        return {key: mask_new_commits(each, known) for key, each in value.items()}
    if isinstance(value, list):
        return [mask_new_commits(each, known) for each in value]
    if isinstance(value, str):
        return re.sub(r"\b[0-9a-f]{7,40}\b", lambda found: found[0] if found[0] in known else "<new commit>", value)
    return value
