"""`softsensor restore`. Each state here is told from the others by the values of its labs."""

import itertools
import lzma
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from softsensor.cli import main
from softsensor.events import FatalError, UsageError
from softsensor.store import Store
from softsensor.store.restoring import restore

BACKED_UP, LIVE = [1.0], [9.0]


def run(folder, words, *arguments, status=0):
    line = [*words.split(), str(folder / "plant.yaml"), *map(str, arguments)]
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def values(database, scratch):
    """Reads a copy, since opening the database would fold its -wal file in."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    for path in database.parent.glob("softsensor.db*"):
        shutil.copy(path, scratch)
    with Store.open(scratch) as store:
        return [record.lab.value for record in store.labs()]


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """A backup, and a later state whose last change is only in its -wal file, as after a crash."""
    folder = tmp_path_factory.mktemp("restoring")
    (folder / "plant.yaml").write_text("sensors: {y: {inputs: [x]}}")
    run(folder, "lab add", "y", "--sampled-at=2026-01-01T00:00Z", "--value=1")
    run(folder, "backup", folder / "backup.db")
    with closing(sqlite3.connect(folder / "state/softsensor.db")) as connection:
        connection.executescript("UPDATE labs SET value = 5; PRAGMA wal_checkpoint")
        connection.executescript("UPDATE labs SET value = 9")
        return shutil.copytree(folder, tmp_path_factory.mktemp("crashed"), dirs_exist_ok=True)


@pytest.fixture
def site(crashed, tmp_path):
    return shutil.copytree(crashed, tmp_path / "site")


def test_restoring_twice_keeps_each_state_that_was_replaced(site, tmp_path):
    kept = [Path(run(site, "restore", site / "backup.db").split()[-1]) for _ in range(2)]
    assert values(site / "state/softsensor.db", tmp_path / "read") == BACKED_UP
    assert [values(each, tmp_path / "read") for each in kept] == [LIVE, BACKED_UP]
    run(site, "restore", kept[0])
    assert values(site / "state/softsensor.db", tmp_path / "read") == LIVE


@pytest.mark.parametrize(
    "harm",
    [
        lambda live: live.write_bytes(b"rubbish" * 1000),
        lambda live: live.write_bytes(b""),
        lambda live: live.unlink(),
        lambda live: shutil.rmtree(live.parent),
    ],
)
def test_a_damaged_or_missing_state_is_restored(site, tmp_path, harm):
    harm(site / "state/softsensor.db")
    run(site, "restore", site / "backup.db")
    assert values(site / "state/softsensor.db", tmp_path / "read") == BACKED_UP


def test_a_wal_file_is_never_applied_to_a_new_state(site):
    (site / "state/softsensor.db").unlink()
    with pytest.raises(FatalError, match="softsensor restore"):
        Store.open(site / "state")


def edit(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(sql)


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: path.write_bytes(b""), "no softsensor state"),
        (lambda path: path.write_text("time,value\n" * 100), "not a database"),
        (lambda path: os.truncate(path, 20_000), "malformed"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + bytes(4096)), "(dam|malf)"),
        (lambda path: edit(path, "DROP TABLE labs"), "no softsensor state"),
        (lambda path: edit(path, "PRAGMA user_version = 99"), "newer"),
    ],
)
def test_a_bad_backup_changes_nothing(site, harm, cause):
    def contents():
        return {path: path.read_bytes() for path in (site / "state").iterdir()}

    before = contents()
    harm(site / "backup.db")
    with pytest.raises(UsageError, match=cause):
        restore(site / "backup.db", site / "state")
    assert contents() == before


def test_a_state_in_use_is_left_alone(site):
    with Store.open(site / "state"):
        assert "stop it first" in run(site, "restore", site / "backup.db", status=1)
    assert not list(site.glob("state/replaced*"))


def test_an_older_format_is_restored_as_it_is(site):
    old = lzma.decompress((Path(__file__).parent / "format-1.db.xz").read_bytes())
    (site / "old.db").write_bytes(old)
    run(site, "restore", site / "old.db")
    with closing(sqlite3.connect(site / "state/softsensor.db")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)


def test_everything_belongs_to_the_owner_of_the_state(site):
    owner = os.getuid() or 61234  # only root can work on another user's state
    (site / "state/softsensor.lock").unlink()
    for path in (site / "state", *site.glob("state/*")):
        os.chown(path, owner, -1)
    run(site, "restore", site / "backup.db")
    assert {path.stat().st_uid for path in site.glob("state/**/*")} == {owner}


def killed_at(step, site):
    """Restores in a child that dies before its nth change to a file. False if it made fewer."""
    steps = itertools.count()

    def die(event, _):
        changes = ("os.remove", "os.rename", "os.rmdir", "shutil.copyfile", "sqlite3.connect")
        if event in changes and next(steps) == step:
            os._exit(9)

    if not (child := os.fork()):
        try:
            sys.addaudithook(die)
            restore(site / "backup.db", site / "state")
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


def test_a_restore_can_be_killed_at_any_step_and_run_again(crashed, tmp_path):
    scratch, seen = tmp_path / "read", []
    for step in itertools.count():
        site = shutil.copytree(crashed, tmp_path / str(step))
        if not killed_at(step, site):
            break
        seen.append(values(site / "state/softsensor.db", scratch))
        restore(site / "backup.db", site / "state")
        assert values(site / "state/softsensor.db", scratch) == BACKED_UP
        assert LIVE in [values(each, scratch) for each in site.glob("state/replaced*/*.db")]
    assert [state for state, _ in itertools.groupby(seen)] == [LIVE, BACKED_UP]
