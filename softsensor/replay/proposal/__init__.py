"""What `init` proposes from history files: the sensors, their inputs and `running`.

sensors    names the sensors, and drafts each one's part of the config
ranking    orders the tags by how much they tell about a lab value
leaks      finds counters and copies of lab results, which must not be inputs
shutdowns  finds the tag that best shows when the plant is stopped
"""

from softsensor.replay.proposal.sensors import affordable_inputs, propose

__all__ = ["affordable_inputs", "propose"]
