"""Finds and reads a laboratory's files, for `lab import` and for a watched folder."""

import os
import re
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

from msgspec import Struct

from softsensor.config import Config
from softsensor.events import Lab, UsageError

LARGEST = 100 << 20  # bytes
UNFINISHED = 20.0  # seconds of waiting for a text file whose last line may be cut short

_TEXT = (".csv", ".tsv", ".txt")
# Hidden and lock files, files on their way, and what desktops and printers leave beside results.
_IGNORED = re.compile(
    r"(?i)^[.~]|~$|\.(tmp|temp|part|partial|filepart|crdownload|bak|db|ini|lnk|pdf)$"
)


class LabFile(Struct):
    """What one file says."""

    path: bytes  # a share's names need not be UTF-8
    stamp: str  # changes whenever a watched file must be read again
    labs: list[Lab]
    remarks: list[str]

    @property
    def name(self) -> str:
        return self.path.decode(errors="replace")


def read(path: Path, config: Config, stamp: str = "") -> LabFile:
    """Of several rows for one lab, the one that was reported last stands."""
    from softsensor.files import Problems, read_labs  # polars stays out of the daemon's process

    if path.is_file() and path.stat().st_size > LARGEST:
        raise UsageError(f"{path} is larger than {LARGEST >> 20} MB; export fewer results")
    problems = Problems()
    labs = by_identity(read_labs([path], config, problems, live=True))
    return LabFile(bytes(path.absolute()), stamp, list(labs.values()), problems.sentences())


def by_identity(labs: list[Lab]) -> dict[object, Lab]:
    return {(lab.sensor, lab.id or lab.sampled_at): lab for lab in labs}


def stamps_in(folder: Path, settings: int) -> dict[Path, str] | str:
    """Each file's stamp, the oldest file first; or else why the folder cannot be read."""
    found = {}
    try:
        for path in folder.iterdir():
            with suppress(FileNotFoundError):
                if not _IGNORED.search(path.name) and S_ISREG((status := path.stat()).st_mode):
                    found[path] = status
    except OSError as error:
        return error.strerror or str(error)
    ordered = sorted(found, key=lambda path: (found[path].st_mtime_ns, path.name))
    return {path: _stamp(found[path], settings) for path in ordered}


def read_if_finished(
    path: Path, config: Config, settings: int, stamp: str, unchanged_for: float
) -> LabFile | str | None:
    """None if the file may still be being written; text if it cannot be read."""
    try:
        if unchanged_for < UNFINISHED and _ends_abruptly(path):
            return None
        file = read(path, config, stamp)
        return file if _stamp(path.stat(), settings) == stamp else None
    except FileNotFoundError:
        return None
    except OSError as error:
        return error.strerror or str(error)
    except UsageError as error:
        return str(error)


def _ends_abruptly(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max((size := file.seek(0, os.SEEK_END)) - 2, 0))  # UTF-16 has two bytes
        return not size or (
            path.suffix.lower() in _TEXT and not file.read().rstrip(b"\0").endswith((b"\r", b"\n"))
        )


def _stamp(status: os.stat_result, settings: int) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {settings}"
