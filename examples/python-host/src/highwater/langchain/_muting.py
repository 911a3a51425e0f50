"""Keeps what a tool writes on its way out of the run's streams."""

from __future__ import annotations

import dataclasses

from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.callbacks import BaseCallbackManager


def feeds_a_stream(handler: object) -> bool:
    return hasattr(handler, "tap_output_aiter")


def muted(request: ToolCallRequest, *, unsaved: bool) -> ToolCallRequest:
    """Changes the request's config in place, since the tool node uses that very one.

    With `unsaved`, the graphs that the tool runs leave no checkpoints either.
    """
    config = request.runtime.config
    if isinstance(callbacks := config.get("callbacks"), BaseCallbackManager):
        config["callbacks"] = kept = callbacks.copy()
        for handler in filter(feeds_a_stream, callbacks.handlers):
            kept.remove_handler(handler)
    given = config["configurable"]
    given.pop("__pregel_stream", None)
    given["__pregel_runtime"] = given["__pregel_runtime"].override(stream_writer=_drop)
    if unsaved:
        given["__pregel_checkpointer"] = None
    runtime = dataclasses.replace(request.runtime, stream_writer=_drop)
    return dataclasses.replace(request, runtime=runtime)


def _drop(_: object) -> None:
    pass
