"""Finds and reads a laboratory's files, for `lab import` and for a watched folder."""

import os
import re
import zlib
from pathlib import Path
from stat import S_ISREG

from msgspec import Struct, json

from softsensor.config import Config
from softsensor.config.plain import plain
from softsensor.events import Lab, UsageError

LARGEST = 100 << 20  # bytes
UNFINISHED = 20.0  # seconds of waiting for a text file whose last line may be cut short

# These say themselves whether they are whole.
_BINARY = re.compile(r"(?i)\.(xls[xmb]?|ods|parquet|pq|gz|bz2|xz|zip|zst)$")
# Hidden and lock files, files on their way, and what desktops and printers leave beside results.
_IGNORED = re.compile(
    r"(?i)^[.~]|~$|\.(tmp|temp|part|partial|filepart|crdownload|bak|db|ini|lnk|pdf)$"
)


class LabFile(Struct):
    """What one file says."""

    path: bytes  # a share's names need not be UTF-8
    stamp: str  # of the file itself, then a slash, then of the settings that it was read with
    labs: list[Lab]
    void: list[Lab]  # rows that are cancelled, or have no result
    remarks: list[str]

    @property
    def name(self) -> str:
        return self.path.decode(errors="replace")


def read(path: Path, config: Config) -> LabFile:
    """Of several rows for one sample, the one that was reported last stands."""
    from softsensor.files import Problems, read_live_labs  # polars stays out of the daemon

    try:
        status, problems = path.stat(), Problems()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if status.st_size > LARGEST:
        raise UsageError(f"{path} is larger than {LARGEST >> 20} MB; export fewer results")
    labs, void = read_live_labs(path, config, problems)
    name, stamp = bytes(path.absolute()), _stamp(status, fingerprint(config))
    return LabFile(name, stamp, list(by_row(labs).values()), void, problems.sentences())


def by_row(labs: list[Lab]) -> dict[tuple[str, float | None, str | None], Lab]:
    return {(lab.sensor, lab.sampled_at, lab.id): lab for lab in labs}


def fingerprint(config: Config) -> int:
    """Of all that bears on how a file is read. When it changes, every file is read again."""
    units = {name: sensor.unit for name, sensor in config.sensors.items()}
    return zlib.crc32(json.encode(plain([config.files.labs, config.timezone, units])))


def stamps_in(folder: Path, settings: int) -> dict[Path, str] | str:
    """Each file's stamp, the oldest file first; or else why the folder cannot be read."""
    try:
        names = [path for path in folder.iterdir() if not _IGNORED.search(path.name)]
    except OSError as error:
        return error.strerror or str(error)
    stamps = []
    for path in names:
        try:
            if S_ISREG((status := path.stat()).st_mode):
                stamps.append((status.st_mtime_ns, path, _stamp(status, settings)))
        except OSError:
            stamps.append((0, path, "unknown"))  # reading it will say why
    return {path: stamp for _, path, stamp in sorted(stamps)}


def read_if_finished(
    path: Path, config: Config, stamp: str, unchanged_for: float
) -> LabFile | str | None:
    """None if the file may still be being written; text if it cannot be read."""
    try:
        if unchanged_for < UNFINISHED and _ends_abruptly(path):
            return None
        file = read(path, config)
        return file if _stamp(path.stat(), fingerprint(config)) == stamp else None
    except FileNotFoundError:
        return None
    except OSError as error:
        return error.strerror or str(error)
    except UsageError as error:
        return str(error)


def _ends_abruptly(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max((size := file.seek(0, os.SEEK_END)) - 2, 0))  # UTF-16 has two bytes
        whole = _BINARY.search(path.name) or file.read().rstrip(b"\0").endswith((b"\r", b"\n"))
        return not (size and whole)


def _stamp(status: os.stat_result, settings: int) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}/{settings}"
