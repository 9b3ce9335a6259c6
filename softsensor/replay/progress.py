"""The progress bar. It shows only on a terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from softsensor.events import Block, iso
from softsensor.files import FileHistory


class Bar:
    """Shows which file is being read, and then how far the replay has come."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=4,
            disable=not console.is_terminal,
        )
        self._task = self._progress.add_task("Reading", total=None)

    def __enter__(self) -> "Bar":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def reading(self, place: str) -> None:
        self._progress.update(self._task, description=f"Reading {place}")

    def show(self, doing: str, share: float) -> None:
        self._progress.update(self._task, description=doing, total=1, completed=share)

    def following(self, history: FileHistory, doing: str) -> Iterator[Block]:
        """The history's blocks, while the bar shows how far they have come."""
        self._progress.reset(self._task, total=history.end - history.start, description=doing)
        for block in history.blocks():
            yield block
            now = float(block.time[-1])
            self._progress.update(
                self._task, completed=now - history.start, description=f"{doing} {iso(now)[:10]}"
            )
