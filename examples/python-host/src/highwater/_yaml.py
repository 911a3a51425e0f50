"""The plain part of YAML: every scalar but null is text, and there are no aliases."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_MAX_NESTING = 16


def read_yaml(text: str) -> Any:
    """Raises ValueError, naming the line."""
    # These end a line, and so a comment, in YAML 1.1 but not in 1.2 or most editors.
    if odd := re.search("[\x85\u2028\u2029]", text):
        line = text.count("\n", 0, odd.start()) + 1
        raise ValueError(
            f"line {line}: U+{ord(odd[0]):04X} is a line break to only some readers; "
            "remove it"
        )
    events = yaml.parse(text, yaml.CBaseLoader)
    documents: list[Any] = []
    try:
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                if documents:
                    raise _error(
                        event, "a file holds one document, but a second begins"
                    )
                documents.append(_value(next(events), events, 1))
    except yaml.YAMLError as error:
        message = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise ValueError(f"not YAML: {message}") from error
    return documents[0] if documents else None


def _value(event: Any, events: Iterator[Any], depth: int) -> Any:
    if isinstance(event, yaml.ScalarEvent):
        return None if event.implicit[0] and event.value in _NULLS else event.value
    if isinstance(event, yaml.AliasEvent):
        raise _error(event, "aliases are not allowed; quote text that starts with *")
    if depth > _MAX_NESTING:
        raise _error(event, "nested too deeply")
    if isinstance(event, yaml.SequenceStartEvent):
        items = []
        while not isinstance(item := next(events), yaml.SequenceEndEvent):
            items.append(_value(item, events, depth + 1))
        return items
    mapping = {}
    while not isinstance(key := next(events), yaml.MappingEndEvent):
        if not isinstance(key, yaml.ScalarEvent):
            raise _error(key, "a key must be text, not an alias, a list or a map")
        if key.value in mapping:
            raise _error(key, f"the key {key.value!r} is repeated")
        mapping[key.value] = _value(next(events), events, depth + 1)
    return mapping


def _error(event: Any, problem: str) -> ValueError:
    return ValueError(f"line {event.start_mark.line + 1}: {problem}")
