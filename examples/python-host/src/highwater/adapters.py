"""What an app gives to any adapter."""

from ._adapter.results import labelled
from ._adapter.subagents import Subagent
from ._adapter.vouching import Vouch

__all__ = ["Subagent", "Vouch", "labelled"]
