"""Runs slow or risky jobs in a child process, so that they cannot hold up a prediction."""

import asyncio
import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from softsensor.memory import return_freed_memory


def child_command(module: str) -> list[str]:
    return [sys.executable, "-P", "-m", module]


def child_options() -> dict[str, Any]:
    """For a child that imports what the daemon does, and talks to it through pipes."""
    return {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "env": os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        "process_group": 0,  # Ctrl-C is for the daemon to handle
    }


class Worker:
    """Takes one job at a time. Its process starts with the first, and lives until `dismiss`."""

    def __init__(self, niceness: int) -> None:
        self._niceness = niceness
        self._child: _Child | None = None

    @property
    def started(self) -> bool:
        return self._child is not None

    async def run(
        self, prepare: Callable[[], Callable[[], object]], patience: float
    ) -> tuple[Any, str]:
        """The result of the job that `prepare` makes, or else None and why it failed."""
        if self._child and not self._child.alive:
            self.dismiss()
        try:
            self._child = self._child or _Child(self._niceness)
            async with asyncio.timeout(patience):
                await self._child.send(prepare())
                await asyncio.to_thread(return_freed_memory)  # the job's, before the child's peak
                return await self._child.receive()
        except TimeoutError:
            self.dismiss()
            return None, f"it took over {patience / 60:g} minute(s)"
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            if (status := self.dismiss()) is None:
                return None, f"the worker could not start: {error}"
            return None, f"the worker ended with status {status}; it may have run out of memory"

    def dismiss(self) -> int | None:
        """Ends the process, if there is one, and returns its exit status."""
        child, self._child = self._child, None
        return child.end() if child else None


class _Child:
    """The process that runs `worker.py`, and the pipes to it."""

    def __init__(self, niceness: int) -> None:
        command = child_command("softsensor.daemon.worker")
        self._process: subprocess.Popen[bytes] = subprocess.Popen(command, **child_options())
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
