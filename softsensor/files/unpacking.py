"""Compressed files, unpacked into temporary ones."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO
from zipfile import BadZipFile, ZipFile

import polars as pl

from softsensor.events import UsageError

MAX_UNPACKED = 2 << 30
_STREAMS: dict[str, Callable[[Path], BufferedIOBase]] = {
    ".gz": gzip.GzipFile,
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}
_DAMAGE = EOFError, RuntimeError, zlib.error, lzma.LZMAError, BadZipFile, pl.exceptions.PolarsError


def unpacked(path: Path, cleanup: ExitStack) -> Iterator[tuple[Path, Path]]:
    """The name of each file in this one, and where it can be read until `cleanup` closes."""
    if path.suffix.lower() not in (*_STREAMS, ".zip", ".zst"):
        yield path, path
        return
    size = 0
    try:
        for name, pieces in _members(path):
            copy = cleanup.enter_context(NamedTemporaryFile(suffix=name.suffix[:9]))  # noqa: SIM115
            for piece in pieces:
                if (size := size + copy.write(piece)) > MAX_UNPACKED:
                    raise UsageError(f"{path} unpacks to more than 2 GB; unpack it first")
            copy.flush()
            yield name, Path(copy.name)
    except _DAMAGE as error:
        raise UsageError(f"cannot unpack {path} ({error}); copy it again, or unpack it") from None


def _members(path: Path) -> Iterator[tuple[Path, Iterator[bytes]]]:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with ZipFile(path) as archive:
            for member in archive.infolist():
                name = Path(f"{path}/{member.filename}")
                if not member.is_dir() and not name.name.startswith("."):
                    yield name, _pieces(archive.open(member))
    elif suffix == ".zst":  # before Python 3.14 only polars reads these, and only as UTF-8 text
        batches = pl.scan_lines(path.absolute(), glob=False).collect_batches()
        yield (
            path.with_suffix(""),
            (f"{b['line'].str.join(chr(10))[0]}\n".encode() for b in batches),
        )
    else:
        yield path.with_suffix(""), _pieces(_STREAMS[suffix](path))


def _pieces(file: IO[bytes] | BufferedIOBase) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, 1 << 20), b"")
