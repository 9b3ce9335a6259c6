"""Running retrains one at a time, in a process that exists only while there are some."""

import asyncio
import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from softsensor.engine import Fitted, Retrain
from softsensor.memory import return_freed_memory

_IDLE = 30.0  # seconds without a job, after which the worker gives its memory back
_LONGEST = 900.0  # seconds after which a fit is taken to have hung


class Retrainer:
    """Building a job and taking in its result hold up the loop, so each first awaits a `lull`."""

    def __init__(
        self, deliver: Callable[[Fitted], None], lull: Callable[[], Awaitable[None]], niceness: int
    ) -> None:
        self._queue: asyncio.Queue[Retrain] = asyncio.Queue()
        self._deliver, self._lull, self._niceness = deliver, lull, niceness
        self._worker: _Worker | None = None

    def submit(self, retrain: Retrain) -> None:
        self._queue.put_nowait(retrain)

    async def run(self) -> None:
        try:
            while True:
                try:
                    async with asyncio.timeout(_IDLE if self._worker else None):
                        retrain = await self._queue.get()
                except TimeoutError:
                    self._dismiss()
                    await asyncio.to_thread(return_freed_memory)
                else:
                    await self._retrain(retrain)
        finally:
            self._dismiss()

    async def _retrain(self, retrain: Retrain) -> None:
        await self._lull()
        fitted = await self._fit(retrain)
        await self._lull()
        self._deliver(fitted)

    async def _fit(self, retrain: Retrain) -> Fitted:
        if self._worker and not self._worker.alive:
            self._dismiss()
        result = None
        try:
            self._worker = self._worker or _Worker(self._niceness)
            async with asyncio.timeout(_LONGEST):
                await self._worker.send(retrain.prepare())
                await asyncio.to_thread(return_freed_memory)  # the job's, before the worker's peak
                result, failure = await self._worker.receive()
        except TimeoutError:
            self._dismiss()
            failure = f"it took over {_LONGEST / 60:.0f} minutes"
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            status = self._dismiss()
            failure = (
                f"the worker could not start: {error}"
                if status is None
                else f"the worker ended with status {status}; it may have run out of memory"
            )
        return Fitted(retrain, result, failure)

    def _dismiss(self) -> int | None:
        worker, self._worker = self._worker, None
        return worker.end() if worker else None


class _Worker:
    def __init__(self, niceness: int) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "softsensor.daemon.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,  # Ctrl-C is for the daemon to handle
        )
        priority = os.getpriority(os.PRIO_PROCESS, 0) + niceness
        os.setpriority(os.PRIO_PROCESS, self._process.pid, priority)
        self._thread = ThreadPoolExecutor(1)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def send(self, job: Callable[[], object]) -> None:
        await self._in_thread(self._write, job)

    async def receive(self) -> tuple[object, str]:
        answer: tuple[object, str] = await self._in_thread(pickle.load, self._process.stdout)
        return answer

    def _write(self, job: Callable[[], object]) -> None:
        assert self._process.stdin
        pickle.dump(job, self._process.stdin, pickle.HIGHEST_PROTOCOL)  # which copies no array
        self._process.stdin.flush()

    def _in_thread(self, work: Callable[..., Any], *arguments: object) -> Awaitable[Any]:
        return asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    def end(self) -> int:
        self._process.kill()
        self._thread.shutdown()
        with contextlib.suppress(OSError):
            self._process.communicate()  # closes the pipes
        return self._process.wait()
