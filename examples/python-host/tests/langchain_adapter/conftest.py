import asyncio

import pytest

from . import kit


@pytest.fixture(autouse=True)
def _quiet_and_clean(monkeypatch):
    for name in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{name}_TRACING", "false")
        monkeypatch.setenv(f"{name}_TRACING_V2", "false")
    kit.RAN.clear()


class Driver:
    """Calls an app's sync methods, or their async twins."""

    def __init__(self, mode):
        self.mode = mode

    def call(self, app, method, *args, **kwargs):
        if self.mode == "sync":
            return getattr(app, method)(*args, **kwargs)
        return asyncio.run(getattr(app, "a" + method)(*args, **kwargs))

    def invoke(self, app, input="Hello", **config):
        return self.call(app, "invoke", kit.as_input(input), kit.config(**config))

    def drain(self, app, method, into, *args, **kwargs):
        async def drain():
            async for chunk in getattr(app, "a" + method)(*args, **kwargs):
                into.append(chunk)

        if self.mode == "sync":
            for chunk in getattr(app, method)(*args, **kwargs):
                into.append(chunk)
        else:
            asyncio.run(drain())
        return into

    def stream(self, app, into, input="Hello", **kwargs):
        args = kit.as_input(input), kit.config()
        return self.drain(app, "stream", into, *args, **kwargs)


@pytest.fixture(params=["sync", "async"])
def drive(request):
    return Driver(request.param)
