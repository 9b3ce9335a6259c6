"""The name under which benchmarks/choosing.py imports the ranking."""

from softsensor.replay.proposal.ranking import rank_tags

__all__ = ["rank_tags"]
