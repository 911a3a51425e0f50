"""Binds each tool of the policy to whoever provides it."""

from typing import NamedTuple

from .. import Guard


class Provider(NamedTuple):
    """A server of tools. `address` tells apart two that have the same name."""

    name: str
    address: str = ""


APP = Provider("")
"""The provider of the app's own functions."""


class Providers:
    """An entry describes one tool, so it must not cover another's tool of that name."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._offers: dict[str, dict[Provider, None]] = {}

    def entry(self, provider: Provider, tool: str) -> str:
        """The tool's name in the policy: `provider.tool` if that is listed."""
        qualified = f"{provider.name}.{tool}"
        return (
            qualified if provider != APP and self._guard.has_tool(qualified) else tool
        )

    def claim(self, provider: Provider, tool: str) -> list[str]:
        """Notes who offers a tool, and returns a problem if its entry may be another's.

        The app's own function keeps an entry. Of two servers, neither does.
        """
        entry = self.entry(provider, tool)
        if not self._guard.has_tool(entry):
            return []
        offers = self._offers.setdefault(entry, {})
        offers[provider] = None
        if provider == APP or len(offers) == 1:
            return []
        names = " and ".join(repr(each.name or "the app") for each in list(offers))
        return [
            (
                f"{names} each offer the tool {entry!r}: give each server a name of its"
                f" own, and list its tool in the policy as '{provider.name}.{tool}'"
            )
        ]
