"""The steps from each released format to the next. A new format adds one, and changes none.

Each runs inside the transaction that opens the file, so an upgrade is whole or has not happened.
"""

from softsensor.store.migrations import to_format_2, to_format_3

MIGRATIONS = [to_format_2.migrate, to_format_3.migrate]
