"""Labels, as plain values. Only the module compares or joins them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from ._level import Level


class Label:
    """What a session has seen. Store it and pass it on; `Guard.join` combines labels.

    Attributes:
        level: How secret.
        compartments: Whose data, such as `customer:42`.
        untrusted: An outsider may have written some of it.
        unlabelled: No policy classified some of it.
    """

    # Not a dataclass: importing that module is a tenth of the start-up.
    __slots__ = __match_args__ = ("level", "compartments", "untrusted", "unlabelled")
    level: Level
    compartments: tuple[str, ...]
    untrusted: bool
    unlabelled: bool

    def __init__(
        self,
        level: Level | str,
        compartments: Sequence[str] = (),
        untrusted: bool = False,
        unlabelled: bool = False,
    ) -> None:
        names = {compartments} if isinstance(compartments, str) else set(compartments)
        object.__setattr__(self, "level", Level(level))
        object.__setattr__(self, "compartments", tuple(sorted(names)))
        object.__setattr__(self, "untrusted", untrusted)
        object.__setattr__(self, "unlabelled", unlabelled)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a label cannot be changed")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Label) and _fields(self) == _fields(other)

    def __hash__(self) -> int:
        return hash(_fields(self))

    def __reduce__(self) -> tuple[object, ...]:
        return Label, _fields(self)

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self.to_json().items())
        return f"Label({given})"

    def to_json(self) -> dict[str, Any]:
        """JSON data, in the form that every host reads."""
        data: dict[str, Any] = {"level": self.level.value}
        if self.compartments:
            data["compartments"] = list(self.compartments)
        if self.untrusted:
            data["untrusted"] = True
        if self.unlabelled:
            data["unlabelled"] = True
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Label:
        """Reads what `to_json` gave. Raises ValueError on more, which it would lose."""
        match {
            "compartments": [],
            "untrusted": False,
            "unlabelled": False,
            **_map(data),
        }:
            case {
                "level": str(level),
                "compartments": list(names),
                "untrusted": bool(untrusted),
                "unlabelled": bool(unlabelled),
                **rest,
            } if not rest and all(isinstance(name, str) for name in names):
                return cls(level, names, untrusted, unlabelled)
        raise ValueError("the label is damaged, or is from a later release")


TOP = Label(Level.RESTRICTED, ["*"], untrusted=True)
"""Stands in where the guard cannot say a label."""


def label_in(response: Mapping[str, Any], prefix: str = "") -> Label | None:
    """The session's label or, with the prefix `conversation_`, the conversation's."""
    if label := response.get(prefix + "label"):
        return Label(**label)
    return _BARE.get(response.get(prefix + "taint", ""))


def _map(data: object) -> Mapping[str, Any]:
    return data if isinstance(data, Mapping) else {}


_fields = attrgetter(*Label.__slots__)
_BARE: dict[str, Label] = {level: Label(level) for level in Level}
