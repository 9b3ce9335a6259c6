"""What each of a laboratory's files said when it was last read.

It is kept beside the labs, so that after a restore the files that came since are read again.
"""

import os
from pathlib import Path

import msgspec

from softsensor.events import Lab
from softsensor.store.database import Database, as_json


class LabFileTables(Database):
    """The table `lab_files`. A path is stored as bytes, since a share's names need not be UTF-8."""

    def lab_file_stamps(self) -> dict[Path, str]:
        rows = self._run("SELECT path, stamp FROM lab_files")
        return {Path(os.fsdecode(path)): stamp for path, stamp in rows}

    def lab_file(self, path: Path) -> tuple[str, list[Lab]]:
        """Its stamp and its labs, which are empty if it has never been read."""
        rows = self._run("SELECT stamp, labs FROM lab_files WHERE path = ?", bytes(path))
        stamp, labs = rows[0] if rows else ("", "[]")
        with self._decoding("a lab file's results"):
            return stamp, msgspec.json.decode(labs, type=list[Lab])

    def set_lab_file(self, path: Path, stamp: str, labs: list[Lab]) -> None:
        self._insert("lab_files", (bytes(path), stamp, as_json(labs)), "REPLACE")
