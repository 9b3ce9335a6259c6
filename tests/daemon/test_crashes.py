"""No lab is lost or learned twice, however the process or its disk fails."""

import multiprocessing
import os
import random
import resource
import signal
import sqlite3
import sys
import threading
import time
from contextlib import closing
from itertools import count

import psutil
import pytest

from softsensor.daemon import serve
from softsensor.store import Store
from softsensor.store.packing import unpack
from tests.broker import Daemon, has_ended
from tests.daemon import tank
from tests.support import wait_for


def stored_labs(daemon):
    with Store.open(daemon.state_dir) as store:
        return store.labs()


def saved_through(database):
    rows = database.execute("SELECT arrays FROM checkpoints ORDER BY rowid DESC LIMIT 1").fetchall()
    return rows and unpack(rows[0][0])["time"][-1]


def test_thirty_kills_while_labs_flow(broker, client, tmp_path):
    # Forked from a process that has done the imports, a daemon starts in a tenth of the time.
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["softsensor.daemon.service"])
    rng, sent, enough = random.Random(0), [], threading.Event()

    def send_labs():
        for n in count(10, 2):
            if enough.wait(0.03) or len(sent) == 900:  # the broker queues 1,000
                return
            client.publish(tank.LABS, tank.lab(n, id=f"S{n}"))
            sent.append(f"S{n}")

    with Daemon(tmp_path, broker, tank.DATA) as daemon:
        broker.flood(tank.rows(0, 1900))
        wait_for(lambda: tank.has_predicted(client, 1899))
        # The labs will be joined to this history, which the daemon must save unasked.
        with closing(sqlite3.connect(daemon.state_dir / "softsensor.db")) as database:
            wait_for(lambda: saved_through(database) == tank.stamp(1899))
        daemon.kill()
        sender = threading.Thread(target=send_labs)
        sender.start()
        try:
            for kill in range(30):
                told = len(client.events())
                process = forks.Process(target=serve, args=[daemon.path], daemon=True)
                process.start()
                if kill % 3:  # most die at work, and the rest while they start
                    wait_for(lambda: len(client.events()) > told or not sender.is_alive())  # noqa: B023
                time.sleep(rng.uniform(0, 0.2))
                process.kill()
                process.join()
                assert process.exitcode == -signal.SIGKILL
        finally:
            enough.set()
            sender.join()

        client.publish(tank.LABS, tank.lab(1850, id="while down"))
        daemon.start()
        wait_for(lambda: daemon.sensor("level")["labs_learned"] > len(sent), timeout=240)
        assert daemon.sensor("level")["labs_learned"] == len(sent) + 1
        assert daemon.stop() == 0
    records = stored_labs(daemon)
    assert [record.lab.id for record in records] == [*sent, "while down"]
    assert len({record.lab_index for record in records}) == len(records) > 100
    assert "kept no session" not in daemon.log


def test_a_full_disk_stops_it_and_the_labs_wait_on_the_broker(broker, client, tmp_path):
    with Daemon(tmp_path, broker, tank.DATA) as daemon:
        client.publish(tank.LABS, tank.lab(0))
        wait_for(lambda: daemon.sensor("level")["labs_held"])
        room = (daemon.state_dir / "softsensor.db-wal").stat().st_size + 50_000
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (room, room))
        for n in range(1, 800):
            client.publish(tank.LABS, tank.lab(n))
        assert daemon.process.wait(60) == 1
        assert "disk may be full" in daemon.log
        assert "Traceback" not in daemon.log
        assert 0 < len(stored_labs(daemon)) < 800

        daemon.start()
        wait_for(lambda: daemon.sensor("level")["labs_held"] == 800)


def test_a_damaged_or_newer_state(broker, client, tmp_path):
    def change(script):
        with closing(sqlite3.connect(daemon.state_dir / "softsensor.db")) as database:
            database.executescript(script)

    with Daemon(tmp_path, broker, tank.DATA) as daemon:
        for n in range(10, 160, 10):
            client.publish(tank.LABS, tank.lab(n, reported_at=tank.stamp(n)))
        broker.flood(tank.rows(0, 200))
        wait_for(lambda: tank.has_predicted(client, 199))
        wait_for(lambda: daemon.sensor("level")["labs_learned"] == 15)
        assert "in use by another" in daemon.command("run", status=1)
        assert daemon.stop() == 0

        change("UPDATE checkpoints SET arrays = x'00'; UPDATE snapshots SET arrays = x'00'")
        daemon.start()
        broker.flood(tank.rows(200, 260))
        wait_for(lambda: tank.has_predicted(client, 259))
        assert client.predictions()[-1]["value"] == pytest.approx(tank.lab(259)["value"], abs=1)
        assert daemon.sensor("level")["labs_learned"] == 15
        assert "damaged" in daemon.log
        assert daemon.stop() == 0

    change("PRAGMA user_version = 999")
    before = (daemon.state_dir / "softsensor.db").read_bytes()
    assert "newer softsensor" in daemon.command("run", status=1)
    assert (daemon.state_dir / "softsensor.db").read_bytes() == before


def test_the_worker_may_hang_or_die_but_never_outlives_the_daemon(broker, client, tmp_path):
    def predicts():
        now = time.time()
        client.publish(tank.MEASUREMENTS, tank.row(400, now))
        return wait_for(lambda: [p for p in client.predictions()[told:] if p["value"]])

    with Daemon(tmp_path, broker, tank.WALL) as daemon:
        shift = time.time() - tank.stamp(400)
        broker.flood((tank.MEASUREMENTS, tank.row(n, tank.stamp(n) + shift)) for n in range(400))
        for n in range(10, 400, 10):
            client.publish(tank.LABS, tank.lab(n, sampled_at=tank.stamp(n) + shift))
        wait_for(
            lambda: (s := daemon.sensor("level"))["labs_learned"] == 39 and not s["retraining"]
        )
        parent = psutil.Process(daemon.process.pid)
        (worker,) = parent.children()
        assert worker.nice() > parent.nice()
        version = daemon.sensor("level")["version"]

        worker.suspend()
        daemon.command("retrain")
        told = len(client.predictions())
        assert predicts()
        worker.kill()
        wait_for(lambda: daemon.metric("softsensor_retrain_failures_total") == 1)
        wait_for(lambda: "retrain_failed" in [each["kind"] for each in client.events()])
        assert daemon.sensor("level")["version"] == version > 0

        daemon.command("retrain")
        wait_for(lambda: daemon.sensor("level")["version"] > version)
        (worker,) = parent.children()
        os.kill(parent.pid, signal.SIGKILL)
        wait_for(lambda: has_ended(worker))


def test_a_stop_during_the_start_is_clean(broker, tmp_path):
    daemon = Daemon(tmp_path, broker, tank.DATA)
    os.mkfifo(pipe := tmp_path / "slow.yaml")
    daemon.path = pipe
    daemon.start(wait=False)
    with pipe.open("w"):  # which returns once the daemon is reading its config
        assert daemon.stop() == 0


BREAKING = """
from softsensor.cli import main
from softsensor.engine import Engine

def advance(engine, now, advance=Engine.advance):
    if engine.view("level").labs_held:
        raise RuntimeError("the engine broke")
    return advance(engine, now)

Engine.advance = advance
main()
"""


def test_a_broken_engine_ends_the_daemon_and_its_lab_is_delivered_again(broker, client, tmp_path):
    daemon = Daemon(tmp_path, broker, tank.DATA)
    try:
        daemon.start(program=[sys.executable, "-c", BREAKING])
        client.publish(tank.LABS, tank.lab(1))
        assert daemon.process.wait(60) == 1
        assert "the engine broke" in daemon.log
        daemon.start()
        wait_for(lambda: daemon.sensor("level")["labs_held"] == 1)
    finally:
        daemon.kill()


HALFWAY = """
from softsensor.cli import main
from softsensor.store import Store

def set_verdict(store, record, *more, set_verdict=Store.set_verdict, **named):
    if record.lab.id == "S2":
        raise RuntimeError("the engine broke")
    set_verdict(store, record, *more, **named)

Store.set_verdict = set_verdict
main()
"""


def test_a_failure_in_the_middle_of_a_batch_commits_and_acknowledges_none_of_it(
    broker, client, tmp_path
):
    daemon = Daemon(tmp_path, broker, tank.DATA)
    try:
        daemon.start(program=[sys.executable, "-c", HALFWAY])
        client.publish(tank.LABS, [tank.lab(n, id=f"S{n}") for n in range(5)])
        assert daemon.process.wait(60) == 1
        assert "S2" not in [record.lab.id for record in stored_labs(daemon)]
        daemon.start()
        wait_for(lambda: daemon.sensor("level")["labs_held"] == 5)
    finally:
        daemon.kill()
