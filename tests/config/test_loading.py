import subprocess
import sys
from pathlib import Path

import pytest

from softsensor.config import load, loading, parse
from softsensor.events import UsageError

SENSOR = "sensors:\n  butane:\n    inputs: [TI101]\n"


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)

    def save_and_load(text):
        path = tmp_path / "plant.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load(path)

    return save_and_load


def test_names_stay_as_they_are_written(loaded):
    names = ["NO", "on", "0101", "1e3", "1.10", "12:30", "null", "2026-01-01", "True"]
    listing = "".join(f"      - {name}\n" for name in names)
    config = loaded(
        f"sensors:\n  NO:\n    inputs:\n{listing}  007:\n    inputs: {{off: , 010: }}\n"
    )
    assert list(config.sensors) == ["NO", "007"]
    assert config.tags == (*names, "off", "010")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SENSOR,
        SENSOR.encode("utf-16"),
        SENSOR.replace("\n", "  # µ\r\n"),
        "---\n" + SENSOR + "---\n",
        SENSOR + "mqtt:\n#  url: mqtt://elsewhere\n",
        SENSOR + "    retrain_on_drift: YES\n",
        '{\n\t"sensors": {"butane": {"inputs": ["TI101"]}}\n}',
    ],
)
def test_each_way_of_saving_gives_the_same_config(loaded, text):
    assert loaded(text) == loaded(SENSOR)


def test_an_alias_means_the_latest_anchor_of_that_name(loaded):
    config = loaded("sensors:\n  a: &s {inputs: [T]}\n  b: &s {inputs: [P]}\n  c: *s\n")
    assert config.sensors["c"].inputs == ["P"]


def test_anchors_merges_and_numbers(loaded):
    config = loaded(
        "sensors:\n  a: &a {inputs: [T], unit: x, limits: {min: 1e-3, max: '5'}}\n"
        "  b: {<<: *a, unit: y}\n"
    )
    b = config.sensors["b"]
    assert (b.inputs, b.unit, b.limits.min, b.limits.max) == (["T"], "y", 0.001, 5)


def test_a_bare_control_block_turns_control_on(loaded):
    def control(text):
        return loaded(f"{SENSOR}    control: {text}\n").sensors["butane"].control

    assert control("# ramp: 1h") == control("{}") is not None
    assert control("null") is None


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
ERRORS = [
    ("", 1, "has no `sensors`"),
    ("sensors:\n", 1, "`sensors` is empty"),
    ("sensors:\n  butane:\n    unit: x\n", 2, "`sensors.butane` has no `inputs`"),
    ("sensors:\n  butane:\n    input: [a]\n", 3, "`sensors.butane.input`.*did you mean `inputs`"),
    ("sensors:\n  butane:\n    inputs: a, b\n", 3, r"takes a list such as \[a, b\]"),
    ("sensors:\n  b:\n    unit: x\n    inputs: [a, a]\n", 4, "names a twice"),
    (
        "sensors:\n  b:\n    inputs:\n      - a\n      -\n",
        5,
        r"`sensors.b.inputs\[1\]` has no value",
    ),
    ("sensors:\n  b:\n    inputs: [a\n    unit: x\n", 3, "not valid YAML"),
    (SENSOR + "publish_every: 1s\n", 4, "belongs under `sensors.NAME`"),
    (SENSOR + "    control: true\n", 4, r"indented below it \(manipulated, ramp"),
    (SENSOR + "    control: {manipulated: [TI101]}\n", 4, r"their own keys \(min, max"),
    (SENSOR + "    min: 0\n", 4, "under `sensors.NAME.limits`"),
    (SENSOR + "labs:\n  topic: a\n", 4, "start with a dash, as in `- topic"),
    ("sensors:\n  b:\n    inputs:\n      - a\n      - b: {delay: 5m}\n", 5, "remove the dashes"),
    (SENSOR + "    timezone: UTC\n", 4, "belongs at the top"),
    (SENSOR + "    publish_every: 5\n", 4, "`sensors.butane.publish_every`.*give it a unit"),
    (SENSOR + "    limits:\n      min: 0,5\n", 5, "limits.min` takes a number such as 0.5"),
    (SENSOR + "    limits: {min: nan}\n", 4, "takes a number"),
    (SENSOR + "    control: {max_offset: -1}\n", 4, "max_offset`.*>= 0"),
    (SENSOR + "    running: open(x)\n", 4, "not allowed in a formula"),
    (SENSOR + "  butane:\n    inputs: [b]\n", 4, "`butane` is already given on line 2"),
    (SENSOR + "  C3/C4.top:\n    inputs: [b]\n", 4, "one level of an MQTT topic"),
    (SENSOR + "timezone: Berlin\n", 4, "did you mean Europe/Berlin"),
    (SENSOR + "timezone: UTC+1\n", 4, "Etc/GMT-1 for a clock that is one hour ahead"),
    (SENSOR + "timezone: ../../etc/passwd\n", 4, "is not known"),
    (SENSOR + "clock: walls\n", 4, "one of wall, data; did you mean wall"),
    (SENSOR + "measurements:\n  - topic: a\n    format: kepwear\n", 6, "did you mean kepware"),
    (SENSOR + "labs:\n  - {topic: a, tags: {X: butan}}\n", 4, "butan; use one of butane"),
    (SENSOR + "files:\n  labs:\n    encoding: ansii\n", 6, "`encoding` 'ansii' is not known"),
    (SENSOR + "\tunit: x\n", 4, "indented with a tab"),
    (SENSOR + "clock:\xa0data\n", 4, "no-break space"),
    ((SENSOR + "    unit: °C\n").encode("cp1252"), 4, "save the file as UTF-8"),
    (SENSOR + "---\n" + SENSOR, 5, "a second document"),
    (SENSOR + "x: !!python/name:os.system\n", 4, "cannot start with !"),
    ("x: &a\n", 1, "marks an empty value"),
    ("x: &x [*x]\n", 1, "refers to no &"),
    ("x: " + "[" * 30 + "]" * 30, 1, "nested more than 20 deep"),
    ("x: " + "[" * 100_000, 1, "nest"),
    (BOMB, 1, "expands to over 500,000"),
]


@pytest.mark.parametrize(("text", "line", "message"), ERRORS, ids=[error[2] for error in ERRORS])
def test_errors_name_the_file_the_line_and_the_fix(loaded, text, line, message):
    with pytest.raises(UsageError, match=rf"plant\.yaml, line {line}: .*{message}"):
        loaded(text)


def test_a_huge_or_missing_file(loaded, tmp_path):
    with pytest.raises(UsageError, match="larger than 4 MB"):
        loaded(SENSOR + "#" * 5_000_000)
    with pytest.raises(UsageError, match=r"cannot read the config .*nowhere\.yaml"):
        load(tmp_path / "nowhere.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "mqtt:\n  password: hunter2: x",
        "mqtt:\n  password: *hunter2",
        "mqtt:\n  password: &hunter2",
        "mqtt:\n  password: !hunter2",
        "mqtt:\n  password: {hunter2}",
        "mqtt:\n  password: [hunter2]",
        'mqtt:\n  password: "hunter2',
        "mqtt:\n  pasword: hunter2",
        "mqtt:\n  password:hunter2",
        "mqtt: {username: a, password:hunter2}",
        "mqtt: {username: a, password: x,hunter2}",
        "mqtt: mqtt://a:hunter2@host",
        "mqtt:\n  url: mqtt://a:hunter2@host:port",
        "password: hunter2",
        "  password: hunter2",
    ],
)
def test_no_error_shows_a_password(loaded, text):
    with pytest.raises(UsageError) as error:
        loaded(SENSOR + text)
    assert "hunter2" not in str(error.value)


def test_relative_paths_start_at_the_config(loaded, tmp_path):
    config = loaded(SENSOR + "state_dir: kept\nmqtt: {username: {file: user.txt}}\n")
    assert (config.state_dir, config.mqtt.username.file) == (
        tmp_path / "kept",
        tmp_path / "user.txt",
    )


def test_the_default_state_directory(loaded, tmp_path, monkeypatch):
    assert loaded(SENSOR).state_dir == tmp_path / "state"
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/a:/var/lib/b")
    assert loaded(SENSOR).state_dir == Path("/var/lib/a")
    monkeypatch.setattr(loading, "SERVICE_CONFIGS", tmp_path)
    assert loaded(SENSOR).state_dir == Path("/var/lib/softsensor/plant")
    assert loaded(SENSOR + "state_dir: state\n").state_dir == tmp_path / "state"


def test_plain_data_is_checked_like_a_file():
    assert parse({"sensors": {"a": {"inputs": [101], "publish_every": 0}}}).tags == ("101",)
    with pytest.raises(UsageError, match="did you mean `sensors`"):
        parse({"sensor": {}})


def test_check_imports_no_numerical_library(tmp_path):
    (tmp_path / "plant.yaml").write_text(SENSOR)
    line = [sys.executable, "-X", "importtime", "-m", "softsensor", "check", "plant.yaml"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "plant.yaml is valid" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "yaml" in imported
    assert not imported & {"numpy", "scipy", "polars", "river"}
