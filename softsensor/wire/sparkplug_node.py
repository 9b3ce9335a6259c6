"""One Sparkplug B edge node: what its births declared, and the rows that its messages make.

A node reports only changes, so a value stands until a death takes it back. That works only if
the engine sees birth, data and death in that order, so births and deaths are stamped by the
node's own clock, and data is never stamped before the birth that it follows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from softsensor.wire.rows import MAX_NAME, Mark, Row
from softsensor.wire.sparkplug_payload import is_good, text, value_of
from softsensor.wire.times import epoch

_SKEW = 240_000  # ms by which clocks may differ; the engine refuses stamps further ahead
_SAME_MOMENT = 2000  # ms
_METRIC_BYTES = 300  # roughly, beside its name

# What a feed's metrics are: measurements on the wall clock or on the data's own, an analyser's
# results, or labs that are stamped with their sample times.
FeedUse = Literal["live", "history", "analyser", "samples"]


@dataclass(slots=True)
class Metric:
    """One Sparkplug metric, with its last value and the timestamps that order its updates."""

    name: str
    scope: str
    datatype: int = 0
    newest: int = 0  # the stamp of its last live value
    floor: int = 0  # the time of its last birth, death or stuck stamp
    claimed: int | None = None  # the stamp that its last live value came with
    value: Any = None  # that value
    stuck: bool = False  # its stamp does not advance, so the payload's is used
    members: "dict[bytes, Metric] | None" = None  # of a template

    def leaves(self) -> Iterator["Metric"]:
        if self.members is None:
            yield self
        else:
            for member in self.members.values():
                yield from member.leaves()


@dataclass(slots=True)
class Device:
    """A device, or under the name "", the node's own metrics."""

    scope: str
    metrics: dict[bytes, Metric] = field(default_factory=dict)
    aliases: dict[int, Metric | None] = field(default_factory=dict)  # None: declared twice
    born: bool = False
    size: int = 0  # of its metrics in memory, roughly

    def leaves(self) -> Iterator[Metric]:
        for metric in self.metrics.values():
            yield from metric.leaves()


@dataclass(slots=True)
class NodeState:
    """What is known of one edge node: its devices, its sequence number and its clock."""

    devices: dict[str, Device] = field(default_factory=dict)
    birth_number: int | None = None
    birth_stamp: int | None = None  # of that number's metric; no sample was drawn then
    seq: int | None = None
    in_sequence: bool = True  # no message since its birth is known to be lost
    clock_offset: float = 0.0  # of its clock over ours, in seconds

    def leaves(self) -> Iterator[Metric]:
        for device in self.devices.values():
            yield from device.leaves()

    def set_clock(self, timestamp: int, now: float) -> None:
        if (sent := epoch(timestamp)) and sent - now < _SKEW / 1000:
            self.clock_offset = sent - now

    def skipped(self, seq: int | None) -> bool:
        """Follows the counter that the node shares with its devices. A repeat loses nothing."""
        last, self.seq = self.seq, seq
        return last is not None and seq is not None and (seq - last) % 256 > 1

    def stamp(self, now: float) -> int:
        return round((now + self.clock_offset) * 1000)


class RowCollector:
    """Collects the rows of one message. `stamp` is its time by the node's clock."""

    def __init__(self, stamp: int, on_change: bool, birth_stamp: int | None = None) -> None:
        self.stuck = False  # a value changed, and its stamp did not
        self._birth_stamp = birth_stamp
        self.unknown_aliases = 0
        self.undeclared = False  # a metric came that no birth has named
        self._stamp = stamp
        self._on_change = on_change
        self._rows: dict[object, Row] = {}

    def all(self) -> list[Row]:
        return list(self._rows.values())

    def birth(self, device: Device, message: Any, sent: int | None, for_labs: bool) -> None:
        before = {metric.name: metric for metric in device.leaves()}
        device.metrics, device.aliases, device.born, device.size = {}, {}, True, 0
        for metric, value, stamp, historical in self._values(device, message, sent, birth=True):
            if old := before.pop(metric.name, None):
                metric.newest, metric.floor = old.newest, old.floor
            metric.claimed, metric.value = stamp, value
            if for_labs:
                # A birth repeats the last result. Only its own, earlier stamp is a sample time.
                if value is not None:
                    sampled = stamp is not None and stamp < self._stamp - _SAME_MOMENT
                    sampled = sampled and stamp != self._birth_stamp
                    self._add(metric, value, stamp or self._stamp, restated=not sampled)
            elif historical:
                self._add(metric, value, stamp, historical=True)
            else:  # however long ago it last changed, it holds now
                metric.newest = metric.floor = self._after(metric)
                self._add(
                    metric,
                    Mark.time if sent and self._is_implausible(sent) else value,
                    metric.floor,
                )
        self.death(before.values())

    def data(self, device: Device, message: Any, sent: int | None, use: FeedUse) -> None:
        for_labs = use in ("analyser", "samples")
        for metric, value, stamp, historical in self._values(device, message, sent, birth=False):
            if historical:
                self._add(metric, value, stamp, historical)
                continue
            metric.stuck = stamp == metric.claimed and self._is_stuck(metric, value, message, use)
            metric.claimed, metric.value = stamp, value
            if metric.stuck:
                stamp = message.timestamp
                if use == "history":
                    self._stamp = stamp
            if for_labs:
                self._add(metric, value, stamp)
            else:
                self._live(metric, value, stamp or self._stamp)
                if metric.stuck:
                    metric.floor = metric.newest

    def _is_stuck(self, metric: Metric, value: Any, message: Any, use: FeedUse) -> bool:
        """Whether a stamp that came again is not the time of this value."""
        if not metric.claimed or metric.claimed >= message.timestamp:
            return False
        if use == "samples" and metric.claimed != self._birth_stamp:
            return False  # a new result for the same sample is a correction
        changed = value != metric.value
        self.stuck |= changed
        return changed or metric.stuck or use == "live"

    def _live(self, metric: Metric, value: Any, stamp: int) -> None:
        """Whatever is wrong with the stamp, the value before this one must not stand."""
        if self._is_implausible(stamp):
            value, stamp = Mark.time, self._after(metric)
        elif stamp < metric.floor - _SKEW:  # buffered but not marked so, or a slow clock
            self._add(metric, value, stamp, historical=True)
            self.doubt([metric])
            return
        elif stamp > self._stamp:  # it was not measured after it was sent
            stamp = self._stamp
        metric.newest = stamp if stamp >= metric.floor else max(metric.newest + 1, metric.floor)
        self._add(metric, value, metric.newest)

    def _is_implausible(self, stamp: int) -> bool:
        ahead = stamp - self._stamp
        return ahead >= _SKEW or (ahead < -_SKEW and not epoch(stamp))

    def death(self, metrics: Iterable[Metric]) -> None:
        for metric in metrics:
            if metric.newest:
                metric.floor = self._after(metric) + 1
                self._add(metric, Mark.offline, metric.floor - 1)
                metric.newest = 0

    def doubt(self, metrics: Iterable[Metric]) -> None:
        """Marks that these metrics may have changed unseen, so that they can go stale."""
        for metric in metrics:
            if metric.newest:
                self._add(metric, Mark.unsure, max(self._stamp, metric.newest))

    def _after(self, metric: Metric) -> int:
        last = max(metric.newest + 1, metric.floor)
        return last if 0 < last - self._stamp < _SKEW else self._stamp

    def _add(
        self,
        metric: Metric,
        value: Any,
        stamp: int | None,
        historical: bool = False,
        restated: bool = False,
    ) -> None:
        flags = self._on_change and value is not Mark.unsure, historical, restated
        if (row := self._rows.get(key := (metric.scope, stamp, flags))) is None:
            row = self._rows[key] = Row(metric.scope, stamp, {}, False, *flags)
        row.fields[metric.name] = value

    def _values(
        self, device: Device, message: Any, sent: int | None, birth: bool
    ) -> list[tuple[Metric, Any, int | None, bool]]:
        """Each metric, with its value, its stamp and whether it is historical."""
        values: list[tuple[Metric, Any, int | None, bool]] = []

        def read(item: Any, metric: Metric, stamp: int | None, old: bool, good: bool) -> None:
            kind = item.WhichOneof("value")
            stamp, old = item.timestamp or stamp, old or item.is_historical
            good = good and (not item.HasField("properties") or is_good(item.properties))
            if birth or not metric.datatype:
                metric.datatype = item.datatype
            if kind != "template_value" and metric.members is None:
                value = value_of(item, kind, metric.datatype) if good else Mark.quality
                values.append((metric, value, stamp, old))
                return
            if metric.members is None:
                metric.members = {}
            if item.is_null or not good:
                values.extend((leaf, Mark.quality, stamp, old) for leaf in metric.leaves())
            if not (item.is_null or item.template_value.is_definition):
                for part in item.template_value.metrics:
                    if member := self._find(device, part, birth, metric.members, metric.name):
                        read(part, member, stamp, old, good)

        for item in message.metrics:
            if metric := self._find(device, item, birth, device.metrics, ""):
                read(item, metric, sent, False, True)
        return values

    def _find(
        self, device: Device, item: Any, birth: bool, known: dict[bytes, Metric], parent: str
    ) -> Metric | None:
        if not (name := item.name):
            metric = device.aliases.get(item.alias) if item.HasField("alias") else None
            self.unknown_aliases += metric is None
            return metric
        metric = known.get(name)
        if metric is None:
            full = f"{parent}/{text(name)}" if parent else text(name)
            if len(full) > MAX_NAME:
                return None
            metric = known[name] = Metric(full, device.scope)
            device.size += _METRIC_BYTES + len(metric.name)
            self.undeclared |= not birth
        if birth and item.HasField("alias"):
            taken = device.aliases.get(item.alias, metric) is not metric
            device.aliases[item.alias] = None if taken else metric
        return metric
