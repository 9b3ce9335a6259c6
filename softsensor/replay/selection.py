"""The part of the history files that a replay uses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from softsensor.events import Block, Lab, UsageError, iso
from softsensor.files import FileHistory, Problems


@dataclass(frozen=True)
class Selection:
    """What `--from`, `--until` and `--exclude` ask for. Each period includes both its ends."""

    start: float = -math.inf
    end: float = math.inf
    excluded: tuple[tuple[float, float], ...] = ()

    def labs(self, labs: Sequence[Lab], problems: Problems) -> list[Lab]:
        """Of labs in the order of their reports, those that are to be learnt and scored."""
        known = [lab for lab in labs if (lab.reported_at or lab.sampled_at or 0) <= self.end]
        # A correction can move a sample time, so a lab's newest version decides for them all.
        newest = {(x.sensor, x.id): x for x in known if x.id and x.sampled_at is not None}
        kept = [lab for lab in known if self._takes(newest.get((lab.sensor, lab.id or ""), lab))]
        problems.add(
            "A lab was left out by --from, --until or --exclude", count=len(labs) - len(kept)
        )
        return kept

    def _takes(self, lab: Lab) -> bool:
        if lab.sampled_at is None:
            return True
        first, last = lab.sampled_from or lab.sampled_at, lab.sampled_at
        return self.start <= first and not any(a <= last and first <= b for a, b in self.excluded)


class Excerpt(FileHistory):
    """The readings of a history that lie between a selection's start and end."""

    def __init__(self, whole: FileHistory, selection: Selection) -> None:
        self._whole, self.tags = whole, whole.tags
        self.start, self.end = max(whole.start, selection.start), min(whole.end, selection.end)

    def blocks(self) -> Iterator[Block]:
        empty = True
        for block in self._whole.blocks():
            rows = slice(
                block.time.searchsorted(self.start), block.time.searchsorted(self.end, "right")
            )
            if rows.start < rows.stop:
                empty = False
                yield Block(block.time[rows], block.tags, block.values[rows])
        if empty:
            raise UsageError(
                "--from and --until leave no measurements; the files run from "
                f"{iso(self._whole.start)} to {iso(self._whole.end)}"
            )
