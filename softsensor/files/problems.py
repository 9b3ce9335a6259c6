"""What is wrong with the files: errors that stop the reading, and problems that are reported."""

from collections import Counter

from softsensor.events import UsageError
from softsensor.words import abridged

MAX_SENTENCES = 100


class SettingError(UsageError):
    """A file can be read once the config's `key` is set."""

    def __init__(self, problem: str, key: str, example: str) -> None:
        super().__init__(f"{problem}; set `{key}` in the config to {example}")
        self.problem, self.key, self.example = problem, key, example


class Problems:
    """Collects faults that do not stop the reading: each kind, how often, and where first."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, what: str, where: str = "", count: int = 1) -> None:
        if count:
            self._counts[what] += count
            self._first.setdefault(what, where)

    def sentences(self) -> list[str]:
        return abridged([self._sentence(what) for what in self._counts], MAX_SENTENCES)

    def _sentence(self, what: str) -> str:
        count, where = self._counts[what], self._first[what]
        details = [f"{count:,} times"] if count > 1 else []
        if where:
            details.append(f"first: {where}" if count > 1 else where)
        return f"{what} ({'; '.join(details)})." if details else f"{what}."


def quoted(cell: object) -> str:
    """A cell as a message shows it: short, and without control characters."""
    text = "" if cell is None else str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")
