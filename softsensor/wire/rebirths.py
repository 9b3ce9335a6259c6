"""Requests that a Sparkplug node declare its metrics again."""

_INTERVAL = 30.0  # seconds between requests to one node: every consumer gets the births
_MOST_NODES = 1000  # that are asked within one interval


class Rebirths:
    """The requests that wait to be published. All feeds share it, so a node is asked only once."""

    def __init__(self) -> None:
        self._asked: dict[str, float] = {}  # oldest first
        self._waiting: dict[str, bytes] = {}

    def ask(self, topic: str, payload: bytes, now: float) -> None:
        asked = self._asked
        # The distance either way, since the clock may have stepped back.
        while asked and abs(now - asked[oldest := next(iter(asked))]) >= _INTERVAL:
            del asked[oldest]
            self._waiting.pop(oldest, None)
        if topic not in asked and len(asked) < _MOST_NODES:
            asked[topic] = now
            self._waiting[topic] = payload

    def take(self) -> list[tuple[str, bytes]]:
        requests = list(self._waiting.items())
        self._waiting.clear()
        return requests
