"""Everything that must outlive the process, in one SQLite file."""

from softsensor.store.store import Store

__all__ = ["Store"]
