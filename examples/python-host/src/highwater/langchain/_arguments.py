"""A call's arguments as its tool will get them.

LangChain has no public way to ask, so this runs the same two private steps as the tool
node: injection, then the tool's schema.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode

from .._errors import Unguardable


class Parser:
    def __init__(self, tool: BaseTool) -> None:
        self.tool = tool
        self._node = ToolNode([tool])
        # A tool that validates nothing leaves its defaults to the code or the server.
        fields = getattr(tool.args_schema, "model_fields", None)
        declared = {} if fields else tool.args
        self._defaults = {
            name: field["default"]
            for name, field in declared.items()
            if isinstance(field, dict) and "default" in field
        }
        self._generates = any(f.default_factory for f in (fields or {}).values())

    def arguments(
        self, call: ToolCall, runtime: ToolRuntime[Any, Any], read: Collection[str]
    ) -> dict[str, Any]:
        """Leaves out what is injected or generated, unless it is among those `read`."""
        try:
            parsed = self._parse(call, runtime)
            injected = self._inject({**call, "args": {}}, runtime)
            again = self._parse(call, runtime) if self._generates else parsed
        except Exception:  # noqa: BLE001 - The tool will fail the same way, unstarted.
            return call["args"]
        kept = {}
        for name, value in parsed.items():
            generated = again[name] is not value and again[name] != value
            if generated and name in read:
                raise Unguardable(
                    f"the argument {name!r} of tool {self.tool.name!r} has a new "
                    "default at each call, so the one judged would not be the one used"
                )
            if name in read or not (generated or name in injected):
                kept[name] = value
        return kept

    def _inject(self, call: ToolCall, runtime: ToolRuntime[Any, Any]) -> dict[str, Any]:
        return self._node._inject_tool_args(call, runtime, self.tool)["args"]

    def _parse(self, call: ToolCall, runtime: ToolRuntime[Any, Any]) -> dict[str, Any]:
        given = dict(self._inject(call, runtime))
        positional, named = self.tool._to_args_and_kwargs(given, call["id"])
        if positional:
            named = dict(zip(self.tool.args, positional, strict=False)) | named
        return self._defaults | named
