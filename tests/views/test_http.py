import asyncio
import json
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack
from http.client import HTTPConnection
from urllib.parse import urlencode

import psutil
import pytest

from softsensor.config.network import Http
from softsensor.daemon import http
from tests.support import free_port
from tests.views.samples import HOSTILE, HOUR, NOW, detail, newborn, trained


def ask(address, path, method="GET"):
    connection = HTTPConnection(address.removeprefix("http://"), timeout=60)
    connection.request(method, path)
    response = connection.getresponse()
    answer = response.status, response.read().decode(), response.headers
    connection.close()
    return answer


def test_health_waits_for_every_subscription(source, address):
    source.stats.labs.subscribed = False
    assert ask(address, "/healthz")[:2] == (503, "not subscribed to labs\n")
    source.stats.labs.subscribed = True
    assert ask(address, "/healthz")[0] == 200
    source.stats.measurements.connected = False
    assert ask(address, "/healthz")[0] == 503


def test_sensors_are_listed_with_their_labs(source, address):
    source.show(detail(trained()), detail(newborn()))
    listed = json.loads(ask(address, "/api/sensors")[1])
    counts = [(each["name"], each["labs_learned"], each["labs_held"]) for each in listed]
    assert counts == [("butane", 120, 1), ("sulfur", 0, 0)]


def test_an_expired_prediction_is_not_served_as_good(source, address):
    source.show(detail(trained(now=NOW + HOUR)))
    [sensor] = json.loads(ask(address, "/api/sensors")[1])
    assert sensor["prediction"]["quality"] == "bad"


def test_a_sensor_removed_by_a_reload_leaves_no_series(source, address):
    source.show(detail(trained()), detail(newborn()))
    _, page, headers = ask(address, "/metrics")
    assert 'sensor="butane"' in page
    assert headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    source.show(detail(newborn()))
    assert 'sensor="butane"' not in ask(address, "/metrics")[1]


@pytest.mark.parametrize(("query", "hours"), [({}, 48), ({"span": HOUR}, 1), ({"span": 1e10}, 72)])
def test_the_trend_is_cut_to_the_span(source, address, query, hours):
    source.show(detail(trained(name=HOSTILE)))
    answer = json.loads(ask(address, f"/api/sensor?{urlencode({'name': HOSTILE, **query})}")[1])
    trend = answer["detail"]["trend"]
    assert trend["time"][0] == NOW - hours * HOUR
    assert len({len(column) for column in trend.values()}) == 1


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/sensor", 400),
        ("/api/sensor?name=butane&span=soon", 400),
        ("/api/sensor?name=butane&since=nan", 400),
        ("/api/sensor?name=butane&since=1&until=inf", 400),
        ("/api/sensor?name=butane&since=2&until=1", 400),
        ("/api/sensor?name=butane&until=1", 400),
        ("/api/sensor?name=%3Cb%3E", 404),
        ("/assets/..%2Fpage.py", 404),
    ],
)
def test_a_bad_request_gets_plain_text(source, address, path, status):
    source.show(detail(trained()))
    code, _, headers = ask(address, path)
    assert (code, headers.get_content_type()) == (status, "text/plain")
    assert headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_nothing_can_be_written(address, method):
    assert {ask(address, path, method)[0] for path in ("/", "/api/sensors", "/metrics")} == {405}


def test_the_chart_script_is_found_without_importing_plotly():
    script = (
        "import sys; from softsensor.daemon import http; "
        "assert http.page.files()['plotly.min.js'].is_file() and 'plotly' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def served(source, visit):
    """Runs `visit` with the port, in a thread beside the daemon's own server."""

    async def serve(settings):
        async with http.serving(source, settings):
            await asyncio.to_thread(visit, settings.port)

    asyncio.run(serve(Http(f"127.0.0.1:{free_port()}")))


def test_idle_connections_neither_pile_up_nor_lock_a_scrape_out(source):
    def visit(port):
        before = psutil.Process().num_fds()
        with ExitStack() as stack:
            for n in range(1100):
                stack.enter_context(socket.create_connection(("127.0.0.1", port)))
                if n % 50 == 49:
                    assert ask(f"127.0.0.1:{port}", "/metrics")[0] == 200
            assert psutil.Process().num_fds() - before - 1100 < 3 * http.MAX_CONNECTIONS

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))  # both ends are ours
    served(source, visit)


@pytest.mark.parametrize("sent", [b"", b"GET /met", b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"])
def test_a_silent_connection_is_closed(source, monkeypatch, sent):
    def visit(port):
        with socket.create_connection(("127.0.0.1", port), timeout=20) as link:
            link.sendall(sent)
            with link.makefile("rb") as incoming:
                assert bool(incoming.read()) == sent.endswith(b"\n")

    monkeypatch.setattr(http, "IDLE", 0.3)
    served(source, visit)
