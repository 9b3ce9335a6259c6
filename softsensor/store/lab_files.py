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

    def labs_of_file(self, path: Path) -> list[Lab]:
        rows = self._run("SELECT labs FROM lab_files WHERE path = ?", bytes(path))
        with self._decoding("a lab file's results"):
            return msgspec.json.decode(rows[0][0], type=list[Lab]) if rows else []

    def set_lab_file(self, path: Path, stamp: str, labs: list[Lab]) -> None:
        self._insert("lab_files", (bytes(path), stamp, as_json(labs)), "REPLACE")
