"""One sensor's part of the record: what operators have declared, and what is announced."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import get_args

from softsensor.events import Command, Declaration, Event, EventKind
from softsensor.store import Store


def in_force(commands: Iterable[Command]) -> list[Command]:
    """The declarations that have not been undone."""
    commands = list(commands)
    undone = {(each.sensor, each.undoes) for each in commands if each.action == "undo"}
    return [
        each
        for each in commands
        if each.action in get_args(Declaration) and (each.sensor, each.id) not in undone
    ]


class Logbook:
    """Keeps a sensor's commands at hand, and collects its events until they are sent."""

    def __init__(self, sensor: str, tags: Collection[str], store: Store) -> None:
        self.sensor = sensor
        self.now: float | None = None  # by the sensor's clock; events are stamped with it
        self.commands = store.commands(sensor)
        self.counts = Counter(store.count_events(sensor))  # by kind
        self._tags, self._store = tags, store
        self._declared = in_force(self.commands)
        self._unsent: list[Event] = []
        self._new_names: dict[str, str] = {}  # the answers that `renamed` has given

    def add(self, command: Command) -> None:
        self._store.add_command(command)
        self.commands.append(command)
        self._new_names.clear()
        self._declared = in_force(self.commands)

    @property
    def last_command(self) -> int:
        return self.commands[-1].id if self.commands else 0

    def rescaled_since(self, command: int, time: float) -> bool:
        """Whether a later command has changed the scale of any reading up to this time."""
        then = in_force(each for each in self.commands if each.id <= command)
        changed = set(then) ^ set(self._declared)
        return any(c.action == "recalibration" and (c.at or 0) <= time for c in changed)

    def declared(self, action: Declaration | None = None) -> list[Command]:
        return [each for each in self._declared if action in (None, each.action)]

    def renamed(self, stored: str) -> str:
        """A stored name, with each tag that the config has since renamed under its new name."""
        if stored not in self._new_names:
            name = stored
            for rename in self.declared("rename"):
                old, new = rename.tag, rename.new_tag
                if old and new and old in name and old not in self._tags:
                    whole = rf"(?<![\w./-]){re.escape(old)}(?![\w./=-])"
                    name = re.sub(whole, new.replace("\\", r"\\"), name)
            self._new_names[stored] = name
        return self._new_names[stored]

    def announce(self, kind: EventKind, message: str, /, **detail: str | float | None) -> None:
        """Put an event on the record, and have it sent."""
        self.mention(kind, message, **detail)
        self._store.add_event(self._unsent[-1])
        self.counts[kind] += 1

    def mention(self, kind: EventKind, message: str, /, **detail: str | float | None) -> None:
        """Have an event sent that changes nothing, and so needs no record."""
        self._unsent.append(Event(float(self.now or 0), self.sensor, kind, message, detail))

    def take_events(self) -> list[Event]:
        events, self._unsent = self._unsent, []
        return events
