"""Reading a YAML or JSON file into text, lists and maps, for the module to type."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ._errors import LoadError

_MAX_BYTES = 8 << 20


def read_document(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise ValueError("the file is larger than 8 MiB")
        text = data.decode("utf-8-sig")
        if not text.strip():
            return None
        if path.suffix.lower() == ".json":
            return json.loads(
                text, object_pairs_hook=unique_keys, parse_int=str, parse_float=str
            )
        from ._yaml import read_yaml

        return read_yaml(text)
    except UnicodeDecodeError as error:
        raise LoadError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise LoadError(f"{path}: nested too deeply") from error
    except (OSError, ValueError) as error:
        raise LoadError(f"{path}: {error}") from error


def unique_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is repeated")
        mapping[key] = value
    return mapping
