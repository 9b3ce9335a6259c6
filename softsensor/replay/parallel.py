"""Replays several configs over the same files, each in a process of its own."""

import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

from msgspec.structs import replace

from softsensor.config import load
from softsensor.engine import Engine
from softsensor.events import FatalError, UsageError
from softsensor.files import Problems, read_labs, read_measurements
from softsensor.memory import reuse_freed_memory
from softsensor.replay.comparison import Variant
from softsensor.replay.driver import drive
from softsensor.replay.progress import Bar
from softsensor.replay.qualities import Qualities
from softsensor.replay.selection import Excerpt, Selection
from softsensor.replay.summary import LOOKS_AHEAD
from softsensor.signals import tidy_on_signals
from softsensor.store import Store


def replay_each(
    configs: Sequence[Path],
    measurements: Sequence[Path],
    labs: Sequence[Path],
    selection: Selection,
) -> list[Variant]:
    """The first replay to fail ends the others."""
    context = multiprocessing.get_context("spawn")  # polars does not survive a fork
    paths: dict[Connection, Path] = {}
    with ExitStack() as stack:
        for path in configs:
            ours, theirs = context.Pipe(duplex=False)
            paths[stack.enter_context(ours)] = path
            with theirs:
                child = context.Process(
                    target=_work, args=(theirs, path, measurements, labs, selection)
                )
                with _ignoring_ctrl_c():
                    child.start()
                stack.callback(child.join)
                stack.callback(child.terminate)
        return _collect(paths, stack.enter_context(Bar()))


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """A child that starts now inherits this. The parent alone hears Ctrl-C, and ends it quietly."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _collect(paths: dict[Connection, Path], bar: Bar) -> list[Variant]:
    shares = dict.fromkeys(paths, 0.0)
    done: dict[Connection, Variant] = {}
    while running := [pipe for pipe in paths if pipe not in done]:
        ready = wait(running)
        for pipe in (each for each in running if each in ready):
            try:
                news = pipe.recv()
            except EOFError:
                news = FatalError("its replay ended early; check that there is enough memory")
            if isinstance(news, Exception):
                raise type(news)(f"{paths[pipe]}: {news}")
            if isinstance(news, Variant):
                done[pipe] = news
            else:
                shares[pipe] = news
                bar.show("Replaying", min(shares.values()))
    return [done[pipe] for pipe in paths]


def _work(
    pipe: Connection,
    path: Path,
    measurements: Sequence[Path],
    labs: Sequence[Path],
    selection: Selection,
) -> None:
    """Sends the share that is done, again and again, and then the Variant or an error."""
    reuse_freed_memory()
    with tidy_on_signals(), suppress(BrokenPipeError):
        try:
            pipe.send(_replay(pipe, path, measurements, labs, selection))
        except UsageError as error:
            pipe.send(UsageError(str(error)))
        except (FatalError, OSError) as error:
            pipe.send(FatalError(str(error)))


def _replay(
    pipe: Connection,
    path: Path,
    measurements: Sequence[Path],
    lab_files: Sequence[Path],
    selection: Selection,
) -> Variant:
    config, problems = replace(load(path), clock="data"), Problems()
    labs = selection.labs(read_labs(lab_files, config, problems), problems)
    with Store.temporary() as store, read_measurements(measurements, config, problems) as whole:
        engine, qualities = Engine(config, store), Qualities(labs)
        history = Excerpt(whole, selection)
        for published in drive(engine, labs, history.blocks()):
            for predictions in published:
                qualities.add(predictions)
            if times := [float(each.time[-1]) for each in published if len(each.time)]:
                pipe.send((max(times) - history.start) / max(history.end - history.start, 1))
        notes = problems.sentences()
        if failed := store.events(limit=None, kinds=["retrain_failed"]):
            notes.append(f"Failed retrains: {len(failed)}. The last: {failed[-1].message}")
        if config.files.measurements.between_points == "line":
            notes.append(LOOKS_AHEAD)
        return Variant(str(path), {n: store.labs(n) for n in config.sensors}, qualities, notes)
