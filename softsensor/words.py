"""Text that must mean the same in a file as in a live message or on the command line."""

import re

SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0}
OPC_GOOD = range(192, 220)  # classic OPC: the two top bits are set

_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s']*[=+\-@])")  # wherever a spreadsheet may start a cell


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from taking a name for a formula."""
    return _FORMULA.sub(r"\1'", cell)


def abridged(lines: list[str], most: int = 5) -> list[str]:
    """The first lines, and a count of the rest."""
    return lines if len(lines) <= most else [*lines[:most], f"There are {len(lines) - most} more."]
