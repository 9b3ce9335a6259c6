"""Wording that helps with a mistyped name."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that was most likely meant, if any is close."""
    by_lower = {candidate.casefold(): candidate for candidate in candidates}
    close = get_close_matches(name.casefold()[:100], by_lower, n=1, cutoff=0.7)
    return by_lower[close[0]] if close else None


def listed(names: Iterable[object], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
