"""Format 3 remembers what each of a laboratory's files said when it was last read."""

import sqlite3

from softsensor.store.schema import LAB_FILES


def migrate(connection: sqlite3.Connection) -> None:
    connection.execute(LAB_FILES)
