"""What a user would write instead of the daemon: aiomqtt, json and a river forest.

    python -m benchmarks.live_peer PORT TRAINING.json

It reads peer/measurements and peer/labs, and publishes the daemon's three messages under peer/.
"""

import asyncio
import json
import socket
import sys
from collections import OrderedDict
from pathlib import Path

import aiomqtt
from river.forest import ARFRegressor
from river.preprocessing import StandardScaler

ROWS_KEPT = 1000  # for labs to be joined to


async def serve(port: int, training: Path) -> None:
    model = StandardScaler() | ARFRegressor(seed=0)
    for x, y in json.loads(training.read_text()):
        model.learn_one(x, y)
    width = len(x)
    rows: OrderedDict[float, dict[str, float]] = OrderedDict()
    no_delay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    async with aiomqtt.Client("127.0.0.1", port, socket_options=no_delay) as client:
        await client.subscribe([("peer/measurements", 0), ("peer/labs", 1)])
        print("ready", flush=True)
        async for message in client.messages:
            content = json.loads(message.payload)
            if message.topic.value == "peer/labs":
                model.learn_one(rows[content["sampled_at"]], content["value"])
                continue
            row = rows.setdefault(content["time"], {})
            row.update(content["values"])
            if len(row) == width:
                value = model.predict_one(row)
                prediction = {"time": content["time"], "value": value, "quality": "good"}
                await client.publish("peer/quality/prediction", json.dumps(prediction))
                await client.publish("peer/quality/status", "0")
                await client.publish("peer/quality/value", value)
                if len(rows) > ROWS_KEPT:
                    rows.popitem(last=False)


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), Path(sys.argv[2])))
