"""A Sparkplug node and the daemon, which starts in the middle of the node's session."""

import time

from tests.broker import Client, Daemon
from tests.support import wait_for
from tests.wire.feeding import metric, sparkplug


def test_rebirth_data_and_death(tmp_path, broker, client):
    config = {
        "measurements": [{"topic": "spBv1.0/site/#", "format": "sparkplug", "rebirth": True}],
        "sensors": {"butane": {"inputs": ["TI101"], "publish_every": "0s"}},
    }

    def send(kind, *metrics, seq=None):
        payload = sparkplug(*metrics, at=round(time.time() * 1000), seq=seq)
        node.publish(f"spBv1.0/site/{kind}/edge", payload)

    def newest(wanted):
        return wait_for(lambda: [*filter(wanted, client.predictions()[-1:])])[0]

    with Daemon(tmp_path, broker, config), Client(broker, "spBv1.0/site/NCMD/edge") as node:
        send("NDATA", metric(None, 80.0, alias=7), seq=41)
        assert b"Node Control/Rebirth" in wait_for(lambda: node.messages)[0].payload

        send("NBIRTH", metric("TI101", 81.4, alias=7, datatype=10), seq=0)
        send("NDATA", metric(None, 81.5, alias=7), seq=1)
        fed = newest(lambda prediction: "TI101" not in " ".join(prediction["reasons"]))
        lab = {"sensor": "butane", "sampled_at": fed["time"], "value": 0.31}
        client.publish("plant/labs/butane", lab)
        wait_for(client.events)
        send("NDATA", metric(None, 81.6, alias=7), seq=2)
        newest(lambda prediction: prediction["value"] and prediction["quality"] != "bad")

        send("NDEATH")
        newest(lambda last: last["quality"] == "bad" and "TI101" in " ".join(last["reasons"]))
