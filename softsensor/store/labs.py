"""Every version of every lab, and the verdicts derived from them."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple, replace

from softsensor.events import Lab, LabRecord, UsageError
from softsensor.learning.types import MEMO, Array
from softsensor.store.database import Database, among
from softsensor.verdicts import FINAL, SCREENED, Cause, Verdict

MOST_FITTED = 3000  # labs that a retrain is given beyond its parent's
UNREADABLE_KEPT = 10_000  # messages, each cut to the next limit
UNREADABLE_BYTES = 4096

_SAME_SAMPLE = (
    "(t.sensor, t.sampled_at, t.sampled_from) = "
    "(l.sensor, l.sampled_at, coalesce(l.sampled_from, l.sampled_at))"
)
_RECORDS = f"""
SELECT l.*, v.cause, v.reason, v.due, v.lab_index, v.without_inputs,
    t.estimate, t.low, t.high, t.last_lab, t.candidate, t.backtest,
    (SELECT batch_start FROM samples t WHERE {_SAME_SAMPLE})
FROM labs l LEFT JOIN verdicts v USING (serial) LEFT JOIN published t ON {_SAME_SAMPLE}
"""
_BARE_RECORDS = """
SELECT l.*, v.cause, v.reason, v.due, v.lab_index, v.without_inputs,
    NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM labs l JOIN verdicts v USING (serial)
"""
_RESULT = "sampled_at", "sampled_from", "value", "censored"
_IN_ORDER = "ORDER BY v.due, l.sampled_at, l.serial"
_SCREENED = f"({among('verdict', SCREENED)} OR cause = '{Cause.OUT_OF_LIMITS}')"


class Position(NamedTuple):
    """Labs are learnt in the order of these."""

    due: float
    sampled_at: float
    serial: int


class Lesson(NamedTuple):
    """How the model took a lab. A limit such as "<0.5" is learnt as a value with extra noise."""

    value: float | None
    noise: float | None
    step: bool
    member_forecasts: Array


class LabTables(Database):
    """The tables `labs`, `verdicts` and `unreadable`."""

    def add_lab(self, record: LabRecord) -> None:
        """Gives the record its serial, which is also the identity of a first version."""
        ((record.serial,),) = self._run("SELECT coalesce(max(serial), 0) + 1 FROM labs")
        record.identity = record.identity or record.serial
        facts = record.serial, record.identity, record.rank, record.received_at, record.confirmed
        self._insert("labs", (*facts, *astuple(record.lab)))

    def name_lab(self, identity: int, name: str) -> None:
        self._run("UPDATE labs SET id = ? WHERE identity = ?", name, identity)

    def _records(self, condition: str, *values: object, bare: bool = False) -> list[LabRecord]:
        sql = f"{_BARE_RECORDS if bare else _RECORDS} WHERE {condition}"
        with self._decoding("a lab"):
            return [_record(row) for row in self._run(sql, *values)]

    def lab(self, serial: int) -> LabRecord:
        return self._records("serial = ?", serial)[0]

    def versions(self, identity: int) -> list[LabRecord]:
        """From the lowest rank to the highest."""
        return self._records("identity = ? ORDER BY rank, serial", identity)

    def versions_of(self, lab: Lab, *, strict: bool = False) -> list[LabRecord]:
        """Of the lab that this one is a version of, if any. This alone decides a lab's identity.

        If `strict`, a sample time that several labs share is an error instead of a new lab.
        """
        nameless = replace(lab, id=None)
        if lab.id is not None:  # it may have come before without its id, from a file say
            found = self._identities(lab, "id") or self._identities(nameless, "id", *_RESULT)
        elif len(found := self._identities(lab, "sampled_at")) > 1:
            found = self._identities(lab, "id", "sampled_at")
            if strict and not found:
                raise UsageError(f"{lab.sensor} has several labs sampled then; name one with --id")
            found = found or self._identities(lab, *_RESULT)
        return self.versions(found[0]) if found else []

    def _identities(self, lab: Lab, *by: str) -> list[int]:
        """Up to two labs that have a version equal to this one in the given fields."""
        same = "".join(f" AND {field} IS ?" for field in by)
        named = " AND id IS NOT NULL" if "id" in by and lab.id is not None else ""
        # A withdrawal by id need not give a sample time, so its time identifies nothing.
        dated = " AND NOT (withdrawn AND id IS NOT NULL)" if "sampled_at" in by else ""
        rows = self._run(
            f"SELECT DISTINCT identity FROM labs WHERE sensor = ?{same}{named}{dated} LIMIT 2",
            *(lab.sensor, *(getattr(lab, field) for field in by)),
        )
        return [identity for (identity,) in rows]

    def labs_to_show(self, sensor: str, limit: int) -> list[LabRecord]:
        """The newest by sample time, and before them any older ones that came just now."""
        newest = self.labs(sensor, limit=limit)
        arrivals = self._records("l.sensor = ? ORDER BY serial DESC LIMIT ?", sensor, limit // 20)
        shown = {record.serial for record in newest}
        late = [record for record in arrivals if record.serial not in shown]
        return [*sorted(late, key=lambda record: record.sampled_at), *newest]

    def labs(
        self,
        sensor: str | None = None,
        since: float | None = None,
        limit: int | None = None,
        verdicts: Collection[Verdict] = (),
    ) -> list[LabRecord]:
        """By sample time. `limit` keeps the newest."""
        return self._records(
            f"{'? IS NULL' if sensor is None else 'l.sensor = ?'} AND l.sampled_at >= ? "
            f"AND {among('verdict', verdicts)} ORDER BY l.sampled_at DESC, serial DESC LIMIT ?",
            *(sensor, -math.inf if since is None else since, -1 if limit is None else limit),
        )[::-1]

    def count_labs(self, sensor: str) -> list[tuple[Verdict, bool, int]]:
        """By verdict, and by whether they lack their inputs."""
        rows = self._run(
            "SELECT coalesce(verdict, 'waiting'), without_inputs, count(*) FROM labs l "
            "LEFT JOIN verdicts USING (serial) WHERE l.sensor = ? GROUP BY 1, 2",
            sensor,
        )
        with self._decoding("a verdict"):
            return [(Verdict(verdict), bool(lacks), count) for verdict, lacks, count in rows]

    def count_screened(self, sensor: str, start: float, end: float) -> int:
        """Of the labs whose sample was drawn, at least in part, in this period."""
        ((count,),) = self._run(
            f"SELECT count(*) FROM labs l JOIN verdicts USING (serial) WHERE {_SCREENED} "
            "AND l.sensor = ? AND sampled_at >= ? AND coalesce(sampled_from, sampled_at) <= ?",
            *(sensor, start, end),
        )
        return int(count)

    def count_of_sample(self, sensor: str, drawn: tuple[float, float]) -> int:
        """The labs of this sample that have been placed, and still stand."""
        ((count,),) = self._run(
            "SELECT count(*) FROM labs l JOIN verdicts USING (serial) WHERE l.sensor = ? "
            "AND coalesce(sampled_from, sampled_at) = ? AND sampled_at = ? "
            f"AND cause != '{Cause.NOT_DUE}' AND NOT {among('verdict', FINAL)}",
            *(sensor, *drawn),
        )
        return int(count)

    def set_verdict(
        self, record: LabRecord, lesson: Lesson | None = None, *, stale: bool = False
    ) -> None:
        columns = {
            "serial": record.serial,
            "sensor": record.lab.sensor,
            "verdict": record.verdict,
            "cause": record.cause,
            "reason": record.reason,
            "due": record.due,
            "lab_index": record.lab_index,
            "without_inputs": record.without_inputs,
            "stale": stale,
        }
        if lesson:
            forecasts = lesson.member_forecasts.astype("<f8").tobytes()
            columns |= {"learnt_value": lesson.value, "learnt_noise": lesson.noise}
            columns |= {"step": lesson.step, "forecasts": forecasts}
        self._run(
            f"INSERT INTO verdicts ({', '.join(columns)}) VALUES ({','.join('?' * len(columns))}) "
            f"ON CONFLICT DO UPDATE SET {', '.join(f'{c} = excluded.{c}' for c in columns)}",
            *columns.values(),
        )

    def lesson(self, serial: int) -> Lesson:
        sql = "SELECT learnt_value, learnt_noise, step, forecasts FROM verdicts WHERE serial = ?"
        ((value, noise, step, blob),) = self._run(sql, serial) or [(None,) * 4]
        whole = isinstance(blob, bytes) and len(blob) == 8 * MEMO
        forecasts = np.frombuffer(blob, "<f8") if whole else np.full(MEMO, np.nan)
        return Lesson(value, noise, bool(step), forecasts)

    def learnt(
        self, sensor: str, after: int = 0, most: int = MOST_FITTED, *, bare: bool = False
    ) -> list[LabRecord]:
        """The newest labs after this index that are not stale, in the order learnt.

        `bare` records are quicker to read, and lack their batch and what was published for them.
        """
        condition = "v.sensor = ? AND lab_index > ? AND NOT stale ORDER BY lab_index DESC LIMIT ?"
        return self._records(condition, sensor, after, most, bare=bare)[::-1]

    def learnt_facts(self, sensor: str, after: int, through: int) -> bytes:
        """Bytes that change with anything that a model takes from the labs with these indices."""
        rows = self._run(
            "SELECT serial, lab_index, stale, learnt_value, learnt_noise, step, forecasts, "
            "t.time, period, noise, batch_start, recalibrations, layout, "
            "substr(bands, 1, 4) "  # their checksum
            f"FROM verdicts v JOIN labs l USING (serial) LEFT JOIN samples t ON {_SAME_SAMPLE} "
            "WHERE v.sensor = ? AND lab_index > ? AND lab_index <= ? ORDER BY lab_index",
            *(sensor, after, through),
        )
        return msgspec.msgpack.encode(rows)

    def indexed(self, sensor: str, indices: Collection[int]) -> list[LabRecord]:
        chosen = f"lab_index IN ({','.join(map(str, map(int, indices)))})"
        return self._records(f"v.sensor = ? AND {chosen} AND NOT stale ORDER BY lab_index", sensor)

    def learnt_serials(self, sensor: str, through: float = math.inf) -> list[int]:
        sql = "SELECT serial FROM verdicts WHERE sensor = ? AND lab_index <= ? AND NOT stale"
        return [serial for (serial,) in self._run(f"{sql} ORDER BY lab_index", sensor, through)]

    def progress(self, sensor: str) -> tuple[int, int]:
        """How many learnt labs are not stale, and the highest index among them."""
        sql = "SELECT count(lab_index), max(lab_index) FROM verdicts WHERE sensor = ? AND NOT stale"
        ((count, highest),) = self._run(sql, sensor)
        return count, highest or 0

    def last_position(self, sensor: str) -> Position:
        """Of the labs that have been screened, or wait for a rebuild to screen them."""
        rows = self._run(
            "SELECT due, sampled_at, serial FROM verdicts v JOIN labs USING (serial) WHERE "
            f"v.sensor = ? AND (stale OR {_SCREENED}) ORDER BY 1 DESC, 2 DESC, 3 DESC LIMIT 1",
            sensor,
        )
        return Position(*rows[0]) if rows else Position(-math.inf, -math.inf, 0)

    def queue_labs(self, sensor: str, start: float, end: float) -> list[LabRecord]:
        """Marks the labs sampled in this period as queued. Returns those that were not yet."""
        rows = self._run(
            f"UPDATE verdicts SET queued = 1 WHERE NOT queued AND NOT {among('verdict', FINAL)} "
            "AND serial IN (SELECT serial FROM labs WHERE sensor = ? AND sampled_at >= ? "
            "AND coalesce(sampled_from, sampled_at) <= ?) RETURNING serial",
            *(sensor, start, end),
        )
        return [self.lab(serial) for (serial,) in rows]

    def set_queued(self, serial: int, *, queued: bool) -> None:
        self._run("UPDATE verdicts SET queued = ? WHERE serial = ?", queued, serial)

    def queued_labs(self, sensor: str) -> list[LabRecord]:
        return self._records("l.sensor = ? AND queued IS NOT 0", sensor)

    def mark_stale(self, sensor: str, after: int, due_from: float) -> None:
        """Every screened lab that came after the snapshot with this last index and time."""
        self._run(
            f"UPDATE verdicts SET stale = 1 WHERE sensor = ? AND stale = 0 AND {_SCREENED} "
            "AND coalesce(lab_index > ?, due >= ?)",
            *(sensor, after, due_from),
        )

    def count_stale(self, sensor: str) -> int:
        sql = "SELECT count(*) FROM verdicts WHERE sensor = ? AND stale = 1"
        return int(self._run(sql, sensor)[0][0])

    def stale_labs(self, sensor: str, limit: int) -> list[LabRecord]:
        """In the order of learning."""
        return self._records(f"v.sensor = ? AND stale = 1 {_IN_ORDER} LIMIT ?", sensor, limit)

    def last_ruled(self, sensor: str) -> LabRecord | None:
        """The newest screened lab that is neither stale nor waiting for the next."""
        condition = f"v.sensor = ? AND stale = 0 AND {_SCREENED} AND cause != 'far_off'"
        return next(
            iter(self._records(f"{condition} ORDER BY v.due DESC, serial DESC LIMIT 1", sensor)),
            None,
        )

    def held_labs(self, sensor: str) -> list[LabRecord]:
        """Those that wait for the next lab."""
        return self._records(
            f"v.sensor = ? AND cause = 'far_off' AND stale = 0 {_IN_ORDER}", sensor
        )

    def keep_verdicts(self, sensor: str, most: int) -> None:
        """Clears up to `most` of the oldest stale labs, as far as all of them have a verdict."""
        _, index = self.progress(sensor)
        rows = self._run(
            "SELECT serial, verdict, cause FROM verdicts v JOIN labs l USING (serial) "
            f"WHERE v.sensor = ? AND stale = 1 {_IN_ORDER} LIMIT ?",
            *(sensor, max(most, 0)),
        )
        for serial, verdict, cause in rows:
            if verdict == Verdict.WAITING or cause == Cause.FAR_OFF:
                return
            index += verdict == Verdict.LEARNED
            self._run(
                "UPDATE verdicts SET stale = 0, forecasts = NULL, lab_index = ? WHERE serial = ?",
                *(index if verdict == Verdict.LEARNED else None, serial),
            )

    def keep_unreadable(self, time: float, topic: str, payload: bytes, reason: str) -> None:
        """Keep a message on a lab topic that could not be decoded."""
        self._insert("unreadable", (time, topic, payload[:UNREADABLE_BYTES], reason))
        self._run("DELETE FROM unreadable WHERE rowid <= last_insert_rowid() - ?", UNREADABLE_KEPT)

    def unreadable(self, limit: int = 100) -> list[tuple[float, str, bytes, str]]:
        return self._run("SELECT * FROM unreadable ORDER BY rowid DESC LIMIT ?", limit)[::-1]


def _record(row: Sequence[Any]) -> LabRecord:
    serial, identity, rank, received_at, confirmed = row[:5]
    lab = Lab(*row[5:12], withdrawn=bool(row[12]))  # type: ignore[misc]
    code, reason, due, lab_index, without_inputs, *published, backtest, batch_start = row[13:]
    cause = Cause(code or Cause.NOT_DUE)
    stored = serial, identity, rank, received_at, bool(confirmed)
    derived = cause, due or 0.0, lab_index, bool(without_inputs)
    backtest = None if backtest is None else bool(backtest)
    columns: tuple[Any, ...] = *stored, *derived, *published, backtest, batch_start
    return LabRecord(lab, cause.verdict, reason or "", *columns)
