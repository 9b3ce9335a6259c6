"""With `clock: data`, a lab that was sent before a row must count for it, as it does in replay.

The two travel on separate connections, so the row can overtake the lab. It is therefore held until
a round trip on the labs' connection, begun after the row arrived, has brought no further lab.
"""

import math
import time

from softsensor.daemon.inbox import Inbox
from softsensor.daemon.mqtt import Connection

_LONGEST_HOLD = 5.0  # seconds; labs may never pause, or their connection may be down


class LabsFirst:
    """Holds measurements in the inbox until the labs that were sent before them have arrived."""

    def __init__(self, inbox: Inbox, labs: Connection, *, enabled: bool) -> None:
        self._inbox, self._labs = inbox, labs
        self._labs_seen = 0
        self._released = -math.inf if enabled else math.inf  # rows queued by then may be used

    @property
    def holding(self) -> bool:
        return self._inbox.first_queued > self._released

    async def check(self) -> None:
        """Releases the waiting rows, unless there are labs to be taken first."""
        inbox, session, now = self._inbox, self._labs.session, time.monotonic()
        self._released = max(self._released, now - _LONGEST_HOLD)
        if not (session and inbox.last_queued > self._released):
            return
        # A broker may answer before it acts on the acknowledgements that free its next labs.
        trips = 1 if self._labs.stats.messages == self._labs_seen else 2
        for _ in range(trips):
            if inbox.labs or not await session.round_trip() or inbox.labs:
                inbox.stirred.set()  # check again after the turn that takes them
                return
        self._released, self._labs_seen = now, self._labs.stats.messages
