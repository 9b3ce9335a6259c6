"""The smallest plant worth learning, as messages. Row n is stamped n minutes after START."""

import math
import random

from softsensor.events import iso

START = 1_767_225_600.0
MEASUREMENTS, LABS = "plant/measurements/tank", "plant/labs/tank"
SENSORS = {"level": {"inputs": ["flow", "heat"]}}
DATA = {"clock": "data", "sensors": SENSORS}
WALL = {"sensors": {"level": {"inputs": ["flow", "heat"], "publish_every": "0s"}}}


def stamp(n):
    return START + 60 * n


def readings(n):
    return {"flow": 10 + math.sin(n / 17), "heat": 50 + 5 * math.sin(n / 29 + 1)}


def row(n, time=None):
    return {"time": time or stamp(n), "values": readings(n)}


def rows(first, end):
    return [(MEASUREMENTS, row(n)) for n in range(first, end)]


def lab(n, **more):
    value = 2 * readings(n)["flow"] - 0.1 * readings(n)["heat"] + random.Random(n).gauss(0, 0.05)
    return {"sensor": "level", "sampled_at": iso(stamp(n)), "value": round(value, 4)} | more


def has_predicted(client, n):
    return any(each["time"] == iso(stamp(n)) for each in client.predictions())
