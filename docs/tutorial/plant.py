"""A stand-in plant for the tutorial: it exports its last month, then publishes live.

python plant.py [mqtt://HOST:PORT]
"""

import json
import random
import sys
import time
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import paho.mqtt.client as mqtt

from softsensor.demo.plant import DAY, HOUR, NOISE, PERIOD, Column
from softsensor.events import iso

ZONE = ZoneInfo("Europe/Berlin")
TAGS = {  # the simulation's signal: its tag and unit
    "feed": ("FI100", "t/h"),
    "feed_temperature": ("TI100", "°C"),
    "reflux": ("FI101", "t/h"),
    "steam": ("FI102", "t/h"),
    "pressure": ("PI101", "bar"),
    "top_temperature": ("TI101", "°C"),
    "tray_temperature": ("TI102", "°C"),
    "bottom_temperature": ("TI103", "°C"),
}


def local(stamp):
    return datetime.fromtimestamp(stamp, ZONE).strftime("%d.%m.%Y %H:%M")


def comma(number):
    return f"{number:g}".replace(".", ",")


def export(rows):
    """As a German historian and a lab's spreadsheet would save them."""
    lines = [
        ["Column C-101, sampled values"],
        [],
        ["Timestamp", *(tag for tag, _ in TAGS.values()), "LI900"],
        ["", *(unit for _, unit in TAGS.values()), "%"],
    ]
    for index, row in enumerate(rows):
        cells = [comma(row.readings[signal]) for signal in TAGS]
        if 9000 <= index < 9045:
            cells[4] = "I/O Timeout"
        lines.append([local(row.time), *cells, "50"])
    save("historian.csv", lines)

    labs = [lab for row in rows for lab in row.labs]
    lines = [[local(lab.sampled_at), comma(lab.value), "AB"] for lab in reversed(labs)]
    lines[100][1] = "no sample"
    save("lab.csv", [["Sample time", "impurity (%)", "Analyst"], *lines])


def save(name, lines):
    text = "".join(";".join(line) + "\r\n" for line in lines)
    Path(name).write_bytes(text.encode("utf-8-sig"))


def publish(column, row, client):
    """A Kepware gateway that scans every second, and a lab that sends its results."""
    while True:
        now = time.time()
        while row.time + PERIOD <= now:
            row = column.step()
            for lab in row.labs:
                result = {
                    "sensor": lab.sensor,
                    "sampled_at": iso(lab.sampled_at),
                    "value": lab.value,
                }
                client.publish("plant/labs/c101", json.dumps(result), qos=1)
        stamp = round(now * 1000)
        values = [
            {"id": f"Plant.C101.{tag}", "v": scan(row, signal), "q": True, "t": stamp}
            for signal, (tag, _) in TAGS.items()
        ]
        client.publish("iotgateway/c101", json.dumps({"timestamp": stamp, "values": values}))
        time.sleep(1)


def scan(row, signal):
    return round(random.gauss(row.readings[signal], NOISE[signal] / 3), 3)


def main():
    broker = urlsplit(sys.argv[1] if sys.argv[1:] else "mqtt://127.0.0.1:1883")
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    try:
        client.connect(broker.hostname, broker.port or 1883)
    except OSError as error:
        sys.exit(f"No broker at {broker.netloc} ({error}); start Mosquitto first.")
    client.loop_start()

    start = (time.time() - 30 * DAY) // HOUR * HOUR
    column = Column(start=start)
    rows = [column.step() for _ in range(int((time.time() - start) / PERIOD) + 1)]
    export(rows)
    print("Wrote historian.csv and lab.csv. Publishing until Ctrl-C.", flush=True)
    publish(column, rows[-1], client)


if __name__ == "__main__":
    main()
