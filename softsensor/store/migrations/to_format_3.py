"""Format 3 adds what each of a laboratory's files last said, and a copy of each learning model."""

import sqlite3

from softsensor.store.schema import CANDIDATES, LAB_FILES


def migrate(connection: sqlite3.Connection) -> None:
    connection.execute(LAB_FILES)
    connection.execute(CANDIDATES)
