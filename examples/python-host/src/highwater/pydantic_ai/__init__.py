"""Guards an app built on Pydantic AI.

agent = GuardedAgent(Guard.load("project"), lead, channel="chat")
result = await agent.run("Hello", user_id="ada", conversation_id="c1")
"""

from ._agent import GuardedAgent

__all__ = ["GuardedAgent"]
