"""Measurement files as one history in time order."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from softsensor.config import Config
from softsensor.config.files import MeasurementFiles
from softsensor.config.hints import listed
from softsensor.events import Block, UsageError
from softsensor.files.grid import LINE
from softsensor.files.interpolation import joined_by_lines
from softsensor.files.measurement_layout import MeasurementLayout, measurement_layout
from softsensor.files.opening import open_tables
from softsensor.files.problems import Problems, quoted
from softsensor.files.series import SeriesReader
from softsensor.files.spool import Spool
from softsensor.files.times import SECOND


class FileHistory:
    """The readings of all the files, from `start` to `end`. They can be gone through many times."""

    def __init__(
        self,
        tags: Sequence[str],
        sloped: Collection[str],
        spool: Spool,
        problems: Problems,
        not_signals: Sequence[str],
    ) -> None:
        assert spool.span
        self.tags = tuple(tags)
        self.not_signals = not_signals  # the headings of unread counters, times and text
        self.start, self.end = (time / SECOND for time in spool.span)
        self._sloped = [column for column, tag in enumerate(tags) if tag in sloped]
        self._spool, self._problems = spool, problems

    def blocks(self) -> Iterator[Block]:
        spool = self._spool
        blocks = joined_by_lines(spool.blocks, self._sloped) if self._sloped else spool.blocks()
        for time, values in blocks:
            yield Block(time / SECOND, self.tags, values)
        what = "A tag has two different values for one time, and the later in the files was used"
        self._problems.add(what, count=spool.conflicts)


@contextmanager
def read_measurements(
    paths: Sequence[Path],
    config: Config,
    problems: Problems,
    progress: Callable[[str], None] = lambda _: None,
    tags: Sequence[str] = (),
    some: bool = False,
) -> Iterator[FileHistory]:
    """The history of these tags, or else of the configured ones. `progress` is told each place.

    With `some`, it is of those that the files have.
    """
    settings, tags = config.files.measurements, tags or config.tags
    with ExitStack() as cleanup:
        layouts = open_tables(
            paths, settings, config.timezone, tags, measurement_layout, problems, cleanup
        )
        if some:
            found = {tag for each in layouts for tag in each.found}
            tags = [tag for tag in tags if tag in found] or tags
        _check_tags(layouts, tags, problems)
        index = {tag: column for column, tag in enumerate(tags)}
        spool = cleanup.enter_context(closing(Spool(len(tags))))
        for each in layouts:
            parts = [
                SeriesReader(part, index, config.text_tags, spool, problems) for part in each.parts
            ]
            for chunk in each.table.chunks() if parts else ():
                for series in parts:
                    series.add(chunk)
                progress(each.table.grid.place(chunk[LINE][-1]))
            for series in parts:
                series.finish()
        if spool.span is None:
            raise UsageError(
                f"{listed(paths)}: no row has both a time and a measurement; check the export"
            )
        sloped: set[str] = set()
        if settings.between_points == "line":
            sloped = set(tags) - config.text_tags - set(settings.stepped)
        not_signals = [heading for each in layouts for heading in each.not_signals]
        yield FileHistory(tags, sloped, spool, problems, not_signals)


def tags_in(paths: Sequence[Path], settings: MeasurementFiles, zone: str | None) -> list[str]:
    """Every name that the files offer as a tag."""
    with ExitStack() as cleanup:
        layouts = open_tables(paths, settings, zone, (), measurement_layout, Problems(), cleanup)
    # Of files called export.TI101 and export.FI102, the tags are the parts that differ.
    titles = {each.present[0] for each in layouts if each.is_titled}
    starts = {title[: title.find(".") + 1] for title in titles}
    shared = len(starts.pop()) if len(starts) == 1 < len(titles) else 0
    names = (name for each in layouts for name in each.present)
    return list(dict.fromkeys(name[shared:] if name in titles else name for name in names))


def _check_tags(layouts: list[MeasurementLayout], tags: Sequence[str], problems: Problems) -> None:
    found = {tag for each in layouts for tag in each.found}
    present = dict.fromkeys(name for each in layouts for name in each.present)
    missing = [tag for tag in tags if tag not in found]
    if missing and (present or found):
        unused = [name for name in present if name not in found]
        files = listed((each.table.grid.name for each in layouts), 3)
        raise layouts[0].table.missing_names(missing, unused or list(present), files)
    titles: dict[str, str] = {}
    for each in layouts:
        if each.is_titled and each.found:
            tag, title = each.found[0], each.present[0]
            first = titles.setdefault(tag, title)
            if re.sub(r"[\d\W_]", "", first) != re.sub(r"[\d\W_]", "", title):  # dates aside
                raise UsageError(
                    f"{tag} could be {quoted(first)} or {quoted(title)}; leave out the one that "
                    "is another signal, or give both names that differ only in their digits"
                )
        if not each.found:
            problems.add(f"None of the configured tags is in {each.table.grid.name}")
