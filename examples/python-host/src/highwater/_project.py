"""Loading a project directory: policy, revocations, then certificates."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._document import read_document, unique_keys
from ._errors import Denied, LoadError, Message, allowed

if TYPE_CHECKING:
    from ._guard import Guard

_RFC_3339 = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"


def load_project(guard: Guard, project: Path) -> None:
    policy = _only(project, "policy")
    if not policy:
        raise LoadError(f"{project}: no policy.yaml, policy.yml or policy.json")
    with _blaming(policy):
        guard.configure(_parse(guard, "policy", policy))

    if revocations := _only(project, "revocations"):
        with _blaming(revocations):
            for agent, through in _revocations(read_document(revocations)):
                # A stray space must not spare the agent that was meant.
                for spelling in sorted({agent, agent.strip()}):
                    guard.revoke(spelling, through)

    agents = project / "agents"
    for path in _documents(agents) if agents.exists() else ():
        with _blaming(path):
            try:
                guard.register(_parse(guard, "certificate", path))
            except Denied as denied:
                if denied.code != "cert_revoked":
                    raise


def _documents(directory: Path) -> list[Path]:
    with _blaming(directory):
        return sorted(
            path
            for path in directory.iterdir()
            if path.suffix.lower() in (".yaml", ".yml", ".json")
            and not path.name.startswith(".")
        )


def _only(project: Path, stem: str) -> Path | None:
    found = [path for path in _documents(project) if path.stem.lower() == stem]
    if len(found) > 1:
        raise LoadError(f"{project}: keep one of {found[0].name} and {found[1].name}")
    return found[0] if found else None


def _parse(guard: Guard, kind: str, path: Path) -> Message:
    document = read_document(path)
    if not isinstance(document, dict):
        raise LoadError(f"{path}: expected a {kind}, which is a map of fields")
    strict: Message = allowed(guard._core.ask({"op": "parse", kind: document}))[kind]
    return strict


def _revocations(document: Any) -> Iterator[tuple[str, datetime]]:
    match document:
        case None | list():
            for number, entry in enumerate(document or (), 1):
                try:
                    yield _revocation(entry)
                except ValueError as error:
                    raise ValueError(f"entry {number}: {error}") from error
        case _:
            raise ValueError("expected a list of {agent, through}")


def _revocation(entry: Any) -> tuple[str, datetime]:
    pairs = entry.items() if isinstance(entry, dict) else ()
    match unique_keys((key.strip().lower(), value) for key, value in pairs):
        case {"agent": str(agent), "through": str(through), **rest} if (
            agent.strip() and not rest
        ):
            return agent, _time(through.strip())
        case fields:
            raise ValueError(
                f"expected text for agent and through, found {list(fields)}"
            )


def _time(text: str) -> datetime:
    if re.fullmatch(_RFC_3339, text.upper()):
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(text.upper())
    raise ValueError(
        f"through: {text!r} is not a time with its zone, such as 2026-06-01T10:00:00Z"
    )


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except Denied as denied:
        named = not denied.field or denied.field in denied.reason
        field = "" if named else f" (at {denied.field})"
        raise LoadError(f"{path}: {denied}{field}") from denied
    except (OSError, ValueError) as error:
        raise LoadError(f"{path}: {error}") from error
