"""A call's arguments as the tool gets them, and the paths in them that the policy reads."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any

from .. import Guard

Schema = Mapping[str, Any]


def to_json(arguments: Mapping[str, object]) -> str:
    """JSON text of validated arguments. What has none becomes text that is no object."""
    try:
        return json.dumps(_plain(arguments), ensure_ascii=False, separators=(",", ":"))
    except (RecursionError, ValueError):
        return "null"


def read_alike(guard: Guard, tool: str, one: str, other: str) -> bool:
    """Whether two calls differ only in arguments that the tool's entry does not read."""
    read = {_fold(path.partition(".")[0]) for path in guard.argument_paths(tool)}

    def view(text: str) -> str:
        pairs = json.loads(text, object_pairs_hook=tuple, parse_float=lambda n: [n])
        if not isinstance(pairs, tuple):
            raise TypeError("not an object")
        return repr([pair for pair in pairs if _fold(pair[0]) in read])

    try:
        return view(one) == view(other)
    except (RecursionError, TypeError, ValueError):
        return False


def missing_paths(guard: Guard, tool: str, schema: Schema) -> Iterator[str]:
    """A problem for each path that the policy reads and the tool's JSON schema lacks.

    Such a policy would judge an argument that never comes, and miss the one that does.
    """
    for path in guard.argument_paths(tool) if guard.has_tool(tool) else ():
        if not _has(schema, schema, path.split("."), frozenset()):
            names = ", ".join(schema.get("properties", ())) or "nothing"
            yield (
                f"the policy reads the argument {path!r} of tool {tool!r},"
                f" which has no such argument (it takes {names})"
            )


def _has(root: Schema, node: Any, path: Sequence[str], seen: frozenset[str]) -> bool:
    """Whether a value of the schema `node` can hold the path. One that says nothing can."""
    if not path or not isinstance(node, Mapping):
        return node is not False
    if (reference := node.get("$ref")) is not None:
        target: Any = root
        for key in reference.split("/")[1:]:
            target = target.get(key, {})
        return reference not in seen and _has(root, target, path, seen | {reference})
    inner = [
        n
        for key in ("anyOf", "oneOf", "allOf", "prefixItems")
        for n in node.get(key, ())
    ]
    if "items" in node:
        inner.append(node["items"])
    if any(_has(root, each, path, seen) for each in inner):
        return True
    properties = node.get("properties", {})
    named = [n for name, n in properties.items() if _fold(name) == _fold(path[0])]
    # Validators drop the keys that a list of properties leaves out.
    rest = node.get("additionalProperties", "properties" not in node and not inner)
    kinds = node.get("type", ["object"])
    return ("object" in kinds or "array" in kinds) and any(
        _has(root, each, path[1:], frozenset()) for each in named or [rest]
    )


def _plain(value: Any) -> Any:
    """The value itself, and not what a serializer would mask, rename or leave out."""
    if isinstance(value, Enum):
        return _plain(value.value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=repr)
    if hasattr(value, "get_secret_value"):
        return _plain(value.get_secret_value())
    if hasattr(type(value), "model_fields"):
        is_root = getattr(value, "__pydantic_root_model__", False)
        return _plain(value.root if is_root else with_aliases(type(value), value))
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return {field.name: _plain(getattr(value, field.name)) for field in fields}
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def with_aliases(model: Any, values: Iterable[tuple[str, object]]) -> dict[str, object]:
    """A pydantic model's values under their own names and those in its schema.

    A policy may use either name, and must find the value that the tool gets.
    """
    found = dict(values)
    for name, field in model.model_fields.items():
        alias = field.validation_alias
        for choice in getattr(alias, "choices", [alias]):
            path = getattr(choice, "path", [choice])
            if len(path) == 1 and isinstance(path[0], str):
                if name in found and _fold(path[0]) != _fold(name):
                    # Where two fields claim one name, the policy sees both values.
                    key, value = path[0], found[name]
                    found[key] = [found[key], value] if key in found else value
                break
    return found


def _fold(name: str) -> str:
    """At least as lax as the module, which also matches a key in another case."""
    return name.replace("İ", "i").upper().casefold()
