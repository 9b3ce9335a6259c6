"""What the daemon counts about itself: plain numbers, cheap to update and read at each scrape."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

LATENCY_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)


@dataclass(slots=True)
class ConnectionStats:
    """The state and the counts of one MQTT connection."""

    connected: bool = False
    subscribed: bool = False  # the broker has granted every subscription
    messages: int = 0
    reconnects: int = 0


@dataclass(slots=True)
class Latency:
    """A histogram of seconds. The last count is of those above every bound."""

    counts: list[int] = field(default_factory=lambda: [0] * (len(LATENCY_BOUNDS) + 1))
    total: float = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(LATENCY_BOUNDS, seconds)] += 1
        self.total += seconds


@dataclass(slots=True)
class ProcessStats:
    """The daemon's own counters. They last as long as the process, so a reload resets none."""

    measurements: ConnectionStats = field(default_factory=ConnectionStats)
    labs: ConnectionStats = field(default_factory=ConnectionStats)
    rejected: Counter[str] = field(default_factory=Counter)  # whole messages, by reason
    bad_values: Counter[str] = field(default_factory=Counter)  # in accepted messages, by reason
    dropped: int = 0  # measurement messages that a full queue had no room for
    backlog: int = 0  # messages and rows that wait to be worked on
    published: int = 0  # predictions handed to the broker
    unpublished: int = 0  # predictions made while the broker was away or too slow
    latency: Latency = field(default_factory=Latency)  # from a message to its prediction
    reloads: int = 0
    reload_failed: bool = False  # the newest reload was refused, so an older config runs
    folder_faults: dict[Path, list[str]] = field(default_factory=dict)  # by watched folder

    @property
    def lab_file_faults(self) -> list[str]:
        """A sentence for each lab file or folder that cannot be read."""
        return [fault for faults in self.folder_faults.values() for fault in faults]

    @property
    def connections(self) -> dict[str, ConnectionStats]:
        return {"measurements": self.measurements, "labs": self.labs}

    @property
    def offline(self) -> list[str]:
        """The connections that are down, or lack a subscription."""
        links = self.connections.items()
        return [name for name, link in links if not (link.connected and link.subscribed)]
