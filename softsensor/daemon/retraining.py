"""Running retrains one at a time, in a process that exists only while there are some."""

import asyncio
from collections.abc import Awaitable, Callable

from softsensor.daemon.workers import Worker
from softsensor.engine import Fitted, Retrain
from softsensor.memory import return_freed_memory

_IDLE = 30.0  # seconds without a job, after which the worker gives its memory back
_LONGEST = 900.0  # seconds after which a fit is taken to have hung


class Retrainer:
    """Queues retrains for the worker, and hands back their results.

    Preparing a job and taking in its result block the event loop, so each first waits for `lull`,
    the quiet moment after a prediction.
    """

    def __init__(
        self, deliver: Callable[[Fitted], None], lull: Callable[[], Awaitable[None]], niceness: int
    ) -> None:
        self._queue: asyncio.Queue[Retrain] = asyncio.Queue()
        self._deliver, self._lull, self._worker = deliver, lull, Worker(niceness)

    def submit(self, retrain: Retrain) -> None:
        self._queue.put_nowait(retrain)

    async def run(self) -> None:
        try:
            while True:
                try:
                    async with asyncio.timeout(_IDLE if self._worker.started else None):
                        retrain = await self._queue.get()
                except TimeoutError:
                    self._worker.dismiss()
                    await asyncio.to_thread(return_freed_memory)
                else:
                    await self._retrain(retrain)
        finally:
            self._worker.dismiss()

    async def _retrain(self, retrain: Retrain) -> None:
        await self._lull()
        fitted = Fitted(retrain, *await self._worker.run(retrain.prepare, _LONGEST))
        await self._lull()
        self._deliver(fitted)
