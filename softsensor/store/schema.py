"""The tables of the present format.

The record is what happened. Its rows are never deleted, and a correction or an undo is a new row.
The one thing that changes in place is a sample's inputs, which can only become more complete.

The derived tables may be emptied at any time, and are rebuilt from the record. The exception is a
snapshot that is marked as pinned, which belongs to the record while a freeze or approval needs it.
"""

RECORD = """
CREATE TABLE labs (
    serial INTEGER PRIMARY KEY, identity INTEGER NOT NULL, rank REAL NOT NULL, received_at REAL,
    confirmed INTEGER NOT NULL, sensor TEXT NOT NULL, sampled_at REAL NOT NULL, value REAL,
    reported_at REAL NOT NULL, id TEXT, sampled_from REAL, censored TEXT, withdrawn INTEGER NOT NULL
);
CREATE INDEX labs_by_sample ON labs (sensor, sampled_at, id);
CREATE INDEX labs_by_name ON labs (sensor, id) WHERE id IS NOT NULL;
CREATE INDEX labs_by_identity ON labs (identity);
CREATE TABLE samples (
    sensor TEXT NOT NULL, sampled_from REAL NOT NULL, sampled_at REAL NOT NULL, time REAL NOT NULL,
    period REAL NOT NULL, blur REAL NOT NULL, noise REAL NOT NULL, batch_start REAL, obstacle TEXT,
    recalibrations TEXT NOT NULL, layout INTEGER NOT NULL, bands BLOB NOT NULL,
    measured BLOB NOT NULL, UNIQUE (sensor, sampled_at, sampled_from)
);
CREATE TABLE layouts (layout INTEGER PRIMARY KEY, inputs TEXT NOT NULL UNIQUE);
CREATE TABLE published (
    sensor TEXT NOT NULL, sampled_from REAL NOT NULL, sampled_at REAL NOT NULL, estimate REAL,
    low REAL, high REAL, last_lab REAL, candidate REAL, backtest INTEGER NOT NULL,
    UNIQUE (sensor, sampled_at, sampled_from)
);
CREATE TABLE hours (
    sensor TEXT NOT NULL, start REAL NOT NULL, quality TEXT NOT NULL, reasons TEXT NOT NULL,
    predictions INTEGER NOT NULL, total REAL, lowest REAL, highest REAL,
    UNIQUE (sensor, start, quality, reasons)
);
CREATE TABLE commands (
    action TEXT NOT NULL, sensor TEXT NOT NULL, by TEXT NOT NULL, note TEXT NOT NULL,
    version INTEGER, at REAL, until REAL, tag TEXT, new_tag TEXT, gain REAL NOT NULL, offset REAL,
    undoes INTEGER, id INTEGER NOT NULL, time REAL NOT NULL, UNIQUE (sensor, id)
);
CREATE TABLE pins (
    sensor TEXT NOT NULL, command INTEGER NOT NULL, version INTEGER NOT NULL, time REAL NOT NULL,
    spread REAL NOT NULL, made_for TEXT NOT NULL, last_command INTEGER NOT NULL,
    labs TEXT NOT NULL, later BLOB NOT NULL, UNIQUE (sensor, command)
);
CREATE TABLE configs (time REAL NOT NULL, document TEXT NOT NULL);
CREATE TABLE events (
    time REAL NOT NULL, sensor TEXT NOT NULL, kind TEXT NOT NULL, message TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX events_by_kind ON events (sensor, kind);
CREATE TABLE unreadable (time REAL, topic TEXT, payload BLOB, reason TEXT);
"""

# A `queued` lab is to be joined and placed again. A `stale` one awaits a rebuild.
DERIVED = """
CREATE TABLE verdicts (
    serial INTEGER PRIMARY KEY, sensor TEXT NOT NULL, verdict TEXT NOT NULL, cause TEXT NOT NULL,
    reason TEXT NOT NULL, due REAL NOT NULL, lab_index INTEGER, without_inputs INTEGER NOT NULL,
    queued INTEGER NOT NULL DEFAULT 1, stale INTEGER NOT NULL DEFAULT 0,
    learnt_value REAL, learnt_noise REAL, step INTEGER, forecasts BLOB
);
CREATE INDEX verdicts_by_index ON verdicts (sensor, lab_index);
CREATE INDEX verdicts_by_due ON verdicts (sensor, stale, due);
CREATE TABLE snapshots (
    sensor TEXT NOT NULL, number INTEGER NOT NULL, through INTEGER NOT NULL, due REAL NOT NULL,
    made_for TEXT NOT NULL, last_command INTEGER NOT NULL, retired INTEGER NOT NULL,
    pinned INTEGER NOT NULL, labs TEXT NOT NULL, arrays BLOB NOT NULL, UNIQUE (sensor, number)
);
CREATE TABLE checkpoints (sensor TEXT NOT NULL, arrays BLOB NOT NULL);
CREATE INDEX checkpoints_of_sensor ON checkpoints (sensor);
"""

LAB_FILES = (
    "CREATE TABLE lab_files (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, labs TEXT NOT NULL)"
)

# Derived too: a copy of the learning model, as it was after the lab with the index `through`.
CANDIDATES = """
CREATE TABLE candidates (
    sensor TEXT PRIMARY KEY, through INTEGER NOT NULL, fingerprint BLOB NOT NULL,
    arrays BLOB NOT NULL
)"""

# Migrations use these parts, so a change to one must leave a copy of it there.
FORMAT_2 = RECORD + DERIVED
SCHEMA = f"{FORMAT_2}{LAB_FILES};{CANDIDATES};"
