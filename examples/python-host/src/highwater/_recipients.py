"""Finding a call's recipients among a tool's arguments."""

import json
from collections.abc import Iterable, Mapping


def listed(recipients: Iterable[str]) -> list[str]:
    """A list that can be read again. A string is one recipient."""
    return [recipients] if isinstance(recipients, str) else list(recipients)


def recipients_in(arguments: Mapping[str, object], names: Iterable[str]) -> list[str]:
    wanted = {_fold(name) for name in names}
    return [
        item if isinstance(item, str) else _json_text(item)
        for name, value in arguments.items()
        if _fold(name) in wanted
        for item in (value if isinstance(value, list | tuple) else [value])
        if item is not None and item != ""
    ]


def _fold(name: str) -> str:
    return name.upper().casefold()


def _json_text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=repr, skipkeys=True)
