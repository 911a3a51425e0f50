"""Guards an app built on the OpenAI Agents SDK.

runner = GuardedRunner(Guard.load("project"), triage, channel="chat")
result = await runner.run("Hello", user="ada", conversation="c1", session=history)
"""

from ._runner import GuardedRunner, GuardedStream

__all__ = ["GuardedRunner", "GuardedStream"]
