"""`softsensor demo`, as a new user runs it."""

import contextlib
import os
import pty
import re
import signal
import socket
import subprocess
import urllib.request

import psutil

from softsensor.demo.display import ExcursionCounter, Point
from tests.broker import SOFTSENSOR, has_ended
from tests.support import wait_for


def test_it_beats_the_last_lab_on_a_busy_machine_and_cleans_up(tmp_path):
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # then it is busy already
            stack.enter_context(socket.create_server(("127.0.0.1", 9464)))
        demo = stack.enter_context(
            subprocess.Popen(
                [*SOFTSENSOR, "demo", "--duration=120"],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                env=os.environ | {"TMPDIR": str(tmp_path)},
            )
        )
        stack.callback(demo.terminate)
        said = ""
        while "% better" not in said:
            said += (line := demo.stdout.readline())
            assert line, said
        with urllib.request.urlopen(re.search(r"Status page: (\S+)", said)[1]) as page:
            assert page.headers.get_content_type() == "text/html"
        children = psutil.Process(demo.pid).children(recursive=True)
        demo.send_signal(signal.SIGTERM)
        said += demo.stdout.read()
        assert demo.wait() == 0
    assert "Risk of being off spec" in said
    assert children
    assert not any(child.is_running() for child in children)
    assert not list(tmp_path.iterdir())
    assert not re.search("\x1b|Traceback|Warning", said)


def test_on_a_terminal_it_draws_a_chart_until_ctrl_c():
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*SOFTSENSOR, "demo", "--duration=120"],
        stdout=terminal,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"},
        process_group=0,
    ) as demo:
        os.close(terminal)
        shown = b""
        try:
            while b"labs learned" not in shown:
                shown += os.read(screen, 65536)
        finally:
            os.killpg(demo.pid, signal.SIGINT)
        with contextlib.suppress(OSError):  # reading fails once the demo has gone
            while more := os.read(screen, 65536):
                shown += more
        os.close(screen)
    assert demo.returncode == 0
    assert re.search("[⠁-⣿]", shown.decode())
    assert b"Traceback" not in shown
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")  # the cursor is back


def test_an_excursion_is_caught_only_if_the_estimate_was_there_before_the_lab():
    excursions = ExcursionCounter()
    caught = [(8, 5)] * 80 + [(5, 5)] * 10 + [(5, 8)] * 10
    missed = [(5, 5)] * 90 + [(8, 8)] * 10
    for estimate, lab in caught + missed:
        excursions.add(Point(estimate, 0, lab))
    assert str(excursions).endswith("1 of 2, the latest by 1.5 h.")


def test_its_daemon_goes_even_if_it_is_killed(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*SOFTSENSOR, "demo"], stdout=subprocess.PIPE, env=env) as demo:
        try:
            assert any(b"Status page" in line for line in demo.stdout)
            (daemon,) = psutil.Process(demo.pid).children()
        finally:
            demo.kill()
    wait_for(lambda: has_ended(daemon))
