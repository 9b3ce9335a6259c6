"""The daemon's small parts, without a process."""

import gc
import logging
import shutil
import time
import weakref

import pytest

from softsensor.config import parse
from softsensor.daemon.identity import Identity
from softsensor.daemon.inbox import CAPACITY, LONGEST_WAIT, Inbox
from softsensor.daemon.link import Link
from softsensor.daemon.logs import LineFormatter, RateLimit
from softsensor.daemon.pipeline import Pipeline
from softsensor.daemon.stream import Message
from softsensor.engine import Engine
from softsensor.events import FatalError, Readings, UsageError
from softsensor.store import Store
from softsensor.views.process import ProcessStats
from tests.daemon.tank import SENSORS, START


def warning(text, **extra):
    return logging.makeLogRecord({"msg": text, "levelno": logging.WARNING, **extra})


def test_warnings_are_limited_by_kind_and_the_withheld_are_counted():
    now = 0
    limit = RateLimit(lambda: now)
    assert sum(limit.filter(warning(f"bad {n}")) for n in range(100)) == 5
    assert limit.filter(warning("bad", kind="another"))
    now = 30
    assert limit.filter(record := warning("bad"))
    assert LineFormatter(journal=True).format(record) == "<4>bad (and 95 more like it)"
    assert not limit.filter(warning("bad"))


def test_a_payload_cannot_forge_a_log_line():
    assert LineFormatter(journal=True).format(warning("a\n<0>b\x1b[2J°")) == r"<4>a\n<0>b\x1b[2J°"


def test_a_full_inbox_drops_the_oldest_measurements_and_marks_the_gap():
    inbox = Inbox(stats := ProcessStats(), live=False)
    payload = bytes(CAPACITY // 10)
    inbox.add_labs([Message("lab", payload, False, 0)] * 20)
    for n in range(20):
        inbox.add_measurements([Message("row", payload, False, n)])
    assert (stats.dropped, inbox.waiting, len(inbox.labs)) == (11, 9, 20)
    assert inbox.take() == []
    assert [inbox.take()[0].arrival for _ in range(9)] == list(range(11, 20))
    assert not inbox


@pytest.mark.parametrize(("live", "dropped"), [(True, 1), (False, 0)])
def test_only_live_measurements_grow_too_old(monkeypatch, live, dropped):
    inbox = Inbox(stats := ProcessStats(), live=live)
    for now in (0, LONGEST_WAIT, LONGEST_WAIT + 1):
        monkeypatch.setattr(time, "monotonic", lambda now=now: now)
        inbox.add_measurements([Message("row", b"", False, now)])
    assert (stats.dropped, inbox.waiting) == (dropped, 3 - dropped)


def test_the_client_id_follows_a_state_but_not_its_copy(tmp_path):
    first, other, copy, moved = (tmp_path / name for name in ("first", "other", "copy", "moved"))
    first.mkdir()
    other.mkdir()
    original = Identity.load(first).client_id
    assert Identity.load(first).client_id == original != Identity.load(other).client_id
    shutil.copytree(first, copy)
    assert Identity.load(copy).client_id == Identity.load(copy).client_id != original
    first.rename(moved)
    assert Identity.load(moved).client_id == original
    (moved / "mqtt.json").write_text("{")
    with pytest.raises(FatalError, match="restore it"):
        Identity.load(moved)


@pytest.mark.parametrize(
    ("mqtt", "hint"),
    [
        ({"url": "http://user:hunter2@host"}, "mqtts://"),
        ({"url": "mqtt://user:hunter2@host:port"}, "mqtts://"),
        ({"url": "mqtt://user:12/hunter2@host"}, "special characters"),
        ({"url": "mqtt://user:[hunter2@host"}, "special characters"),
        ({"url": "user:hunter2@host:1883"}, "mqtts://"),
        ({"password": "hunter2"}, "username"),
        ({"username": "user", "password": {"file": "a", "env": "b"}}, "exactly one"),
        ({"tls": {"ca_file": "ca.pem"}}, "no effect"),
        ({"url": "mqtts://host", "tls": {"key_file": "key.pem"}}, "cert_file"),
        ({"prefix": "site/#"}, "prefix"),
        ({"client_id": "a/b"}, "client_id"),
        ({"keepalive": "never"}, "keepalive"),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(mqtt, hint):
    with pytest.raises(UsageError, match=hint) as caught:
        parse({"sensors": SENSORS, "mqtt": mqtt})
    assert "hunter2" not in str(caught.value)


def test_a_config_prints_no_secret():
    mqtt = {"url": "wss://user:hunter2@[::1]:9001/mqtt?token=hunter2", "password": "hunter2"}
    config = parse({"sensors": SENSORS, "mqtt": mqtt})
    assert config.mqtt.address == "wss://[::1]:9001"
    assert "hunter2" not in repr(config)


def test_a_reload_lets_go_of_one_engine_before_it_builds_the_next(tmp_path, monkeypatch):
    config, stats = parse({"sensors": SENSORS}, tmp_path), ProcessStats()
    inbox, engines = Inbox(stats, live=True), []

    def build(*arguments):
        assert not any(each() for each in engines)
        engines.append(weakref.ref(engine := Engine(*arguments)))
        return engine

    monkeypatch.setattr("softsensor.daemon.pipeline.Engine", build)
    with Store.open(config.state_dir) as store:
        link = Link(config, inbox, stats)
        pipeline = Pipeline(config, store, inbox, link, stats)
        pipeline.engine.accept(Readings(START, ("flow",), [1.0], on_change=True))
        pipeline.reconfigure(config, link)
    gc.unfreeze()
    assert len(engines) == 2
    assert pipeline.engine.on_change == {"flow"}
