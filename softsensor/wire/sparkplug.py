"""Sparkplug B sessions: births, data, deaths and lost messages, for each edge node.

A birth declares a node's or device's metrics and their aliases. Data then brings only changes, so
silence means that a value still holds. A death marks every metric as offline.

Each message has a sequence number. After a gap a change may have been missed, so until the next
birth the node's values can go stale like those of any other feed.

Losing our own connection counts as the death of every node.
"""

import re
from typing import Any

from softsensor.events import RejectedError
from softsensor.wire.problems import ProblemLog
from softsensor.wire.rebirths import Rebirths
from softsensor.wire.rows import Reader, Row, WrongFormatError, undated_retained
from softsensor.wire.sparkplug_node import Device, FeedUse, NodeState, RowCollector
from softsensor.wire.sparkplug_payload import birth_number, parse, rebirth_request

MAX_DECLARED = 128 << 20  # bytes of memory for all births: about 400,000 metrics

_DEVICE_BYTES = 2000  # roughly, beside its metrics
_TOPIC = re.compile(r"spBv1\.0/([^/+#]+)/([ND])(BIRTH|DATA|DEATH|CMD)/([^/+#]+)(?:/([^/]+))?")
_STATE = ("spBv1.0/STATE/", "STATE/")


class SparkplugReader(Reader):
    """Reads one Sparkplug feed, and keeps the state of each edge node on it."""

    def __init__(self, problems: ProblemLog, rebirths: Rebirths | None, use: FeedUse) -> None:
        self._problems = problems
        self._rebirths = rebirths
        self._for_labs = use in ("analyser", "samples")
        self._data_clock = use == "history"
        self._use = use
        self._nodes: dict[tuple[str, str], NodeState] = {}
        self._declared = 0
        self._remedy = (
            "a rebirth is requested" if rebirths else "set `rebirth: true` to ask for one"
        )

    def read(self, topic: str, payload: bytes, now: float, retained: bool) -> list[Row]:
        parts = _TOPIC.fullmatch(topic)
        if parts is None or (parts[2] == "D") != bool(parts[5]):
            if topic.startswith(_STATE):
                return []
            raise WrongFormatError
        group, _, kind, node_name, device_name = parts.groups("")
        if kind == "CMD":
            return []
        message = parse(payload)
        key = group, node_name
        if kind == "DEATH" and not device_name:
            return self._will(key, message, now)
        if retained and not message.timestamp:
            raise undated_retained()

        node, device = self._device(key, device_name)
        # In a back-fill the time of sending says nothing, and the metrics' stamps are the clock.
        measured = max((m.timestamp for m in message.metrics), default=0) if self._data_clock else 0
        node.set_clock(measured or message.timestamp, now)
        renewed = kind == "BIRTH" and not device_name
        lost = node.skipped(message.seq if message.HasField("seq") else None) and not renewed
        if lost:
            detail = f"a message was lost, so its tags may go stale until a birth; {self._remedy}"
            self._problems.note("seq_gap", f"{group}/{node_name}", detail)
        was_in_sequence = node.in_sequence
        node.in_sequence = (was_in_sequence or renewed) and not (lost or retained)
        if renewed:
            node.birth_stamp = next((m.timestamp for m in message.metrics if m.name == b"bdSeq"), 0)
        rows = RowCollector(node.stamp(now), node.in_sequence, node.birth_stamp)
        if renewed:
            _renew(node, birth_number(message), rows)
        elif was_in_sequence and not node.in_sequence:
            rows.doubt(node.leaves())

        size = device.size
        sent = measured or message.timestamp or None
        if kind == "DEATH":
            _mark_offline(device, rows)
        elif kind == "BIRTH":
            rows.birth(device, message, sent, self._for_labs)
        else:
            rows.data(device, message, sent, self._use)
        if rows.stuck:
            node.set_clock(message.timestamp, now)
            detail = "its metrics' timestamps do not advance, so each payload's is used instead"
            self._problems.note("stuck_time", f"{group}/{node_name}", detail)
        self._declared += device.size - size
        if self._declared > MAX_DECLARED:
            return self._forget(key, now)

        unborn = kind == "DATA" and not device.born
        if self._rebirths and (lost or unborn or rows.undeclared or rows.unknown_aliases):
            self._rebirths.ask(f"spBv1.0/{group}/NCMD/{node_name}", rebirth_request(now), now)
        found = rows.all()
        if rows.unknown_aliases:
            detail = f"data came by an alias that no birth has declared; {self._remedy}"
            self._problems.settle([(device.scope, RejectedError("no_birth", detail))], bool(found))
        return found

    def disconnected(self, now: float) -> list[Row]:
        """Births may be missed from here on, and an old alias may then mean another metric."""
        return [row for node in self._nodes.values() for row in _mark_node_offline(node, now)]

    def _will(self, key: tuple[str, str], message: Any, now: float) -> list[Row]:
        node, number = self._nodes.get(key), birth_number(message)
        if node is None:
            return []
        if None not in (number, node.birth_number) and number != node.birth_number:
            return []  # the will of an earlier connection can arrive late
        return _mark_node_offline(node, now)

    def _device(self, key: tuple[str, str], name: str) -> tuple[NodeState, Device]:
        if (node := self._nodes.get(key)) is None:
            node = self._nodes[key] = NodeState()
        if (device := node.devices.get(name)) is None:
            device = node.devices[name] = Device("/".join((*key, name)).rstrip("/"))
            self._declared += _DEVICE_BYTES
        return node, device

    def _forget(self, key: tuple[str, str], now: float) -> list[Row]:
        """Drops the node that went past the limit."""
        node = self._nodes.pop(key)
        self._declared -= sum(device.size + _DEVICE_BYTES for device in node.devices.values())
        detail = "too many Sparkplug metrics to remember; subscribe to fewer groups or nodes"
        self._problems.note("too_large", "/".join(key), detail)
        return _mark_node_offline(node, now)


def _renew(node: NodeState, number: int | None, rows: RowCollector) -> None:
    """After a node's birth, each of its devices must be born again."""
    node.birth_number = number
    for name, device in node.devices.items():
        if name:
            device.aliases, device.born = {}, False
            rows.doubt(device.leaves())


def _mark_offline(device: Device, rows: RowCollector) -> None:
    rows.death(device.leaves())
    device.aliases, device.born = {}, False


def _mark_node_offline(node: NodeState, now: float) -> list[Row]:
    rows = RowCollector(node.stamp(now), on_change=True)
    for device in node.devices.values():
        _mark_offline(device, rows)
    node.seq = node.birth_number = None
    node.in_sequence = True
    return rows.all()
