"""What an app gives to any adapter, and wrappers for a framework that has none."""

from ._adapter.results import labelled
from ._adapter.subagents import Subagent
from ._adapter.vouching import Vouch
from ._adapter.wrappers import GuardedApp, Run

__all__ = ["GuardedApp", "Run", "Subagent", "Vouch", "labelled"]
