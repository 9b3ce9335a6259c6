"""The daemon beside an aiomqtt and river service, each through a real Mosquitto.

    python -m benchmarks.live [throughput] [latency] [one] [many]

CPU time is the process's own and its children's. Every sensor has 30 inputs, is trained on 1,000
labs, runs on the wall clock and publishes for every row.
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import psutil

from benchmarks.live_site import SENSOR, TAGS, Site, config
from softsensor.daemon import control
from softsensor.events import Command
from tests.broker import Broker, Client, Daemon
from tests.support import free_port, wait_for

Figures = Iterator[tuple[str, str]]

TOPICS = {"daemon": "plant/measurements/unit", "peer": "peer/measurements", "broker": "echo"}
ANSWERS = {
    "daemon": f"softsensor/{SENSOR}/status",
    "peer": "peer/quality/status",
    "broker": "echo",
}
LATENCY_SAMPLES = 300
MANY = 200


class Bench:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self.site, self._stack = folder, Site(folder), stack
        self.broker = stack.enter_context(Broker(folder, "set_tcp_nodelay true"))
        self._stamp = 0.0

    @cached_property
    def peer(self) -> int:
        arguments = ["-m", "benchmarks.live_peer", str(self.broker.port), self.site.training]
        process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        assert process.stdout.readline(), "the peer did not start"
        return process.pid

    def daemon(self, many: int = 0) -> Daemon:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        if many:
            self.sensors = self.site.multiply(folder / "state", many)
        else:
            self.sensors = {SENSOR: TAGS}
            self.site.copy(folder / "state")
        return Daemon(folder, self.broker, config(self.sensors))

    def row(self) -> dict:
        self._stamp = round(max(time.time(), self._stamp + 0.001), 6)
        return {"time": self._stamp, "values": next(self.site.rows)}


@contextmanager
def running(daemon: Daemon) -> Iterator[Daemon]:
    try:
        yield daemon.start()
    finally:
        daemon.kill()


def cpu_seconds(pid: int) -> float:
    process = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children()))


def megabytes(pid: int) -> float:
    process = psutil.Process(pid)
    return sum(each.memory_info().rss for each in (process, *process.children())) / 1e6


def paced(count: int, period: float) -> Iterator[int]:
    start = time.monotonic()
    for beat in range(count):
        time.sleep(max(start + beat * period - time.monotonic(), 0))
        yield beat


def throughput(bench: Bench) -> Figures:
    """Bursts far faster than either can follow; the next starts when the last is answered."""

    def rate(who: str, pid: int, by_tag: bool) -> float:
        size = 300 if by_tag else 2000
        with Client(bench.broker, ANSWERS[who]) as client:
            for burst in range(6):
                if burst == 1:  # the first warms up
                    began = cpu_seconds(pid)
                rows = [bench.row() for _ in range(size)]
                if by_tag:
                    rows = [r | {"values": {t: x}} for r in rows for t, x in r["values"].items()]
                bench.broker.flood((TOPICS[who], row) for row in rows)
                wait_for(lambda: len(client.messages) >= (burst + 1) * size)  # noqa: B023
            # A bad estimate has no third message, which would flatter the daemon.
            assert client.payloads("#").count(b"2") < 0.05 * len(client.messages)
            return 5 * size / (cpu_seconds(pid) - began)

    peer = bench.peer
    with running(bench.daemon()) as daemon:
        for by_tag in (False, True):
            ours, theirs = rate("daemon", daemon.process.pid, by_tag), rate("peer", peer, by_tag)
            yield (
                f"Predictions per CPU second, one message a {'tag' if by_tag else 'row'}",
                f"{ours:,.0f} against the peer's {theirs:,.0f} ({ours / theirs:.1f}×)",
            )


def latency(bench: Bench) -> Figures:
    """From publishing a row to receiving its status, at ten rows a second."""

    def times(whom: Sequence[str]) -> dict[str, np.ndarray]:
        seconds = {who: [] for who in whom}
        with Client(bench.broker, [(ANSWERS[who], 0) for who in whom]) as client:
            answered = threading.Event()
            client.paho.on_message = lambda *_: answered.set()
            beats = paced(LATENCY_SAMPLES * len(whom), 0.1 / len(whom))
            for _, who in zip(beats, itertools.cycle(whom)):
                payload = json.dumps(bench.row())
                answered.clear()
                sent = time.perf_counter()
                client.paho.publish(TOPICS[who], payload)
                assert answered.wait(30), f"no answer from the {who}"
                seconds[who].append(time.perf_counter() - sent)
        return {who: 1000 * np.percentile(each, [50, 99]) for who, each in seconds.items()}

    def keep_retraining() -> None:
        with Client(bench.broker, f"softsensor/{SENSOR}/event") as client:
            while not done.is_set():
                client.messages.clear()
                control.ask(daemon.state_dir, control.Order(Command("retrain")), str)
                wait_for(lambda: any(event["kind"] == "retrain" for event in client.events()))

    assert bench.peer
    with running(bench.daemon()) as daemon:
        idle, done = times(["daemon", "peer", "broker"]), threading.Event()
        retraining = threading.Thread(target=keep_retraining)
        before = daemon.sensor(SENSOR)["retrains"]
        retraining.start()
        try:
            busy = times(["daemon"])["daemon"]
        finally:
            done.set()
            retraining.join()
        retrains = daemon.sensor(SENSOR)["retrains"] - before
    spoken = "median {:.2f} ms, p99 {:.2f} ms".format
    yield "Message to prediction, idle", spoken(*idle["daemon"])
    yield (
        f"The same through {retrains} retrains in a row",
        f"{spoken(*busy)} ({busy[1] / idle['daemon'][1]:.1f}× idle)",
    )
    yield "The same for the peer", spoken(*idle["peer"])
    yield "The broker's bare round trip", spoken(*idle["broker"])


def core_share(bench: Bench, daemon: Daemon, seconds: int) -> float:
    """Each sensor gets a row a second, in a message of its own, spread over the second."""
    names, pid = list(bench.sensors), daemon.process.pid
    with Client(bench.broker, "nothing") as client:
        for beat in paced((seconds + 5) * len(names), 1 / len(names)):
            if beat == 5 * len(names):
                cpu, wall = cpu_seconds(pid), time.monotonic()
            if beat % len(names) == 0:
                values = next(bench.site.rows).values()
            row = dict(zip(bench.sensors[names[beat % len(names)]], values, strict=True))
            client.paho.publish(TOPICS["daemon"], json.dumps({"time": time.time(), "values": row}))
        time.sleep(1 / len(names))
        share = (cpu_seconds(pid) - cpu) / (time.monotonic() - wall)
    assert daemon.metric("softsensor_predictions_published_total") >= seconds * len(names)
    assert daemon.metric("softsensor_retraining") == 0, "the trained state did not fit"
    assert daemon.metric("softsensor_quality") < 2 * len(names), "every estimate is bad"
    return share


def one(bench: Bench) -> Figures:
    daemon, began = bench.daemon(), time.monotonic()
    with running(daemon):
        yield "One sensor: start-up", f"{time.monotonic() - began:.1f} s"
        yield "One sensor: a row a second", f"{core_share(bench, daemon, 24):.2%} of a core"
        sizes = [megabytes(daemon.process.pid)]
        control.ask(daemon.state_dir, control.Order(Command("retrain")), str)
        while daemon.sensor(SENSOR)["retraining"]:
            for _ in paced(20, 0.01):
                sizes.append(megabytes(daemon.process.pid))
        yield "One sensor: memory", f"{sizes[0]:.0f} MB; {max(sizes):.0f} MB with the worker"


def many(bench: Bench) -> Figures:
    def milliseconds(path: str) -> str:
        def once() -> float:
            began = time.perf_counter()
            daemon.get(path)
            return time.perf_counter() - began

        return f"{1000 * statistics.median(once() for _ in range(5)):.0f} ms"

    daemon, began = bench.daemon(MANY), time.monotonic()
    size = sum(path.stat().st_size for path in daemon.state_dir.iterdir()) / 1e6
    with running(daemon):
        yield f"{MANY} sensors: start-up on {size:,.0f} MB", f"{time.monotonic() - began:.1f} s"
        share = core_share(bench, daemon, 16)
        memory = megabytes(daemon.process.pid)
        yield (
            f"{MANY} sensors: each updated every second",
            f"{share:.0%} of a core, {memory:.0f} MB",
        )
        yield f"{MANY} sensors: /metrics", milliseconds("/metrics")
        yield f"{MANY} sensors: the page's list", milliseconds("/api/overview")
        yield f"{MANY} sensors: the page of one", milliseconds("/api/sensor?name=unit0")
        settings = config(bench.sensors)
        settings["sensors"]["unit0"] = settings["sensors"]["unit0"] | {"unit": "%"}
        daemon.configure(settings)
        began = time.monotonic()
        daemon.command("reload")
        yield f"{MANY} sensors: reload, with one changed", f"{time.monotonic() - began:.1f} s"
        daemon.stop()
    opcua = {"format": "opcua", "listen": f"127.0.0.1:{free_port()}"}
    daemon.configure(settings | {"outputs": [opcua, {"format": "sparkplug", "group": "Plant"}]})
    began = time.monotonic()
    with running(daemon):
        start_up, share = time.monotonic() - began, core_share(bench, daemon, 16)
        yield (
            f"{MANY} sensors: with OPC UA and Sparkplug",
            f"{start_up:.1f} s to start, {share:.0%} of a core, "
            f"{megabytes(daemon.process.pid):.0f} MB",
        )


PARTS: dict[str, Callable[[Bench], Figures]] = {
    part.__name__: part for part in (throughput, latency, one, many)
}


def measure(parts: Sequence[str] = tuple(PARTS)) -> list[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        bench = Bench(Path(folder), stack)
        return [figure for part in parts for figure in PARTS[part](bench)]


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    for name, figure in measure(sys.argv[1:] or tuple(PARTS)):
        print(f"{name:<56}{figure}")
