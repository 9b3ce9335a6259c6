"""A real Mosquitto, a client of it, and the real daemon as a subprocess, all on loopback."""

import getpass
import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request

import paho.mqtt.client as paho
import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support import free_port, require, wait_for

SOFTSENSOR = (sys.executable, "-m", "softsensor")


class Broker:
    """Mosquitto with its default limits. `settings` are further lines of its config."""

    def __init__(self, folder, *settings, port=None):
        self.program = require("mosquitto", package="mosquitto")
        self.port = port or free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.log_path = folder / "mosquitto.conf", folder / "mosquitto.log"
        lines = [
            "per_listener_settings true",
            f"user {getpass.getuser()}",
            f"listener {self.port} 127.0.0.1",
        ]
        self.path.write_text("\n".join([*lines, "allow_anonymous true", *settings, ""]))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return self.log_path.read_text()

    def start(self):
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen([self.program, "-c", self.path], stdout=log, stderr=log)
        wait_for(lambda: " running" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def flood(self, messages):
        """Publishes (topic, payload) pairs at QoS 0, far faster than a client library can."""
        with socket.create_connection(("127.0.0.1", self.port)) as link:
            link.sendall(_packet(0x10, b"\0\4MQTT\4\2\0\0\0\0"))  # CONNECT, with no client id
            link.sendall(
                b"".join(
                    _packet(0x30, len(topic).to_bytes(2) + topic.encode() + _bytes(payload))
                    for topic, payload in messages
                )
            )
            link.sendall(_packet(0xE0, b""))  # DISCONNECT
            while link.recv(64):
                pass


def _packet(kind, body):
    length, size = bytearray(), len(body)
    while size > 127:
        size, digit = divmod(size, 128)
        length.append(digit | 128)
    return bytes([kind, *length, size]) + body


def _bytes(payload):
    if isinstance(payload, bytes):
        return payload
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


class Client:
    """Publishes, and collects what arrives on `topic`. It reconnects by itself."""

    def __init__(self, broker, topic="softsensor/#"):
        self.messages = []
        self.subscriptions = 0
        self.paho = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.paho.reconnect_delay_set(0.1, 0.5)
        self.paho.on_socket_open = lambda _, __, link: link.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, True
        )
        self.paho.on_connect = lambda *_: self.paho.subscribe(topic)
        self.paho.on_subscribe = self._subscribed
        self.paho.on_message = lambda _, __, message: self.messages.append(message)
        self.paho.connect("127.0.0.1", broker.port)
        self.paho.loop_start()
        wait_for(lambda: self.subscriptions)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.paho.disconnect()
        self.paho.loop_stop()

    def _subscribed(self, *_):
        self.subscriptions += 1

    def publish(self, topic, payload, qos=1, retain=False):
        """Sends bytes, text, or anything else as JSON, and waits until the broker has it."""
        sent = self.paho.publish(topic, _bytes(payload), qos, retain)
        sent.wait_for_publish(60)
        assert sent.is_published()

    def payloads(self, topic):
        """What has arrived on topics that match the filter."""
        return [m.payload for m in list(self.messages) if paho.topic_matches_sub(topic, m.topic)]

    def predictions(self, sensor="+"):
        return [json.loads(each) for each in self.payloads(f"softsensor/{sensor}/prediction")]

    def events(self, sensor="+"):
        return [json.loads(each) for each in self.payloads(f"softsensor/{sensor}/event")]


def has_ended(process):
    """For a psutil.Process, which as an orphan may never be reaped."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Daemon:
    """`softsensor run`. Entering it starts it and waits until it is subscribed.

    `config` is the config as plain data, to which the broker's address and a free HTTP port are
    added. It is written to `self.path`, so the state is in `folder`/state.
    """

    def __init__(self, folder, broker, config, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.log_path = folder / "softsensor.yaml", folder / "softsensor.log"
        self.state_dir = folder / "state"
        self.broker, self.env = broker, os.environ | (env or {})
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self.configure(config)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
        print(self.log[-5000:])  # pytest shows it when the test fails

    @property
    def log(self):
        return self.log_path.read_text()

    def configure(self, config):
        mqtt = {"url": self.broker.url} | config.get("mqtt", {})
        document = {"http": {"listen": f"127.0.0.1:{self.port}"}} | config | {"mqtt": mqtt}
        self.path.write_text(yaml.safe_dump(document, sort_keys=False))

    def start(self, wait=True, program=SOFTSENSOR):
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                [*program, "run", self.path], stdout=log, stderr=log, env=self.env
            )
        if wait:
            wait_for(self.healthy)
        return self

    def stop(self):
        """Sends SIGTERM, and returns the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def healthy(self):
        assert self.process.poll() is None, self.log
        try:
            self.get("/healthz")
        except OSError:
            return False
        return True

    def get(self, path):
        with urllib.request.urlopen(self.url + path, timeout=60) as response:
            return response.read().decode()

    def sensor(self, name):
        """The sensor's entry in /api/sensors."""
        return next(each for each in json.loads(self.get("/api/sensors")) if each["name"] == name)

    def metric(self, name, **labels):
        """The sum of the series with this name and these labels, or None if there is none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics"))
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def command(self, words, *arguments, status=0):
        """Runs `softsensor WORDS CONFIG ARGUMENTS`, checks its exit status and returns its text."""
        line = [*SOFTSENSOR, *words.split(), self.path, *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, text=True, env=self.env, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr
