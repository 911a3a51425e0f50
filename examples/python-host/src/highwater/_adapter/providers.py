"""Binds each tool of the policy to whoever provides it."""

from .. import Guard

APP = ""
"""The provider of the app's own functions."""


class Providers:
    """An entry describes one tool, so it must not cover another's tool of that name."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._owners: dict[str, str] = {}

    def entry(self, provider: str, tool: str) -> str:
        """The tool's name in the policy: `provider.tool` if that is listed."""
        qualified = f"{provider}.{tool}"
        return qualified if provider and self._guard.has_tool(qualified) else tool

    def claim(self, provider: str, tool: str) -> list[str]:
        """Notes who offers a tool. Returns a problem if another has its entry."""
        entry = self.entry(provider, tool)
        if not self._guard.has_tool(entry):
            return []
        owner = self._owners.setdefault(entry, provider)
        if owner == provider:
            return []
        both = " and ".join(
            repr(name) if name else "the app" for name in (owner, provider)
        )
        return [
            (
                f"{both} both offer the tool {entry!r}: list a server's tool in the"
                f" policy under the server's name, as '{provider or owner}.{tool}'"
            )
        ]
