"""Reading a config file."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from softsensor.config.building import build
from softsensor.config.document import ConfigError, Node, from_data, from_yaml
from softsensor.config.root import Config
from softsensor.events import UsageError

MAX_BYTES = 4 << 20
SERVICE_CONFIGS, SERVICE_STATES = Path("/etc/softsensor"), Path("/var/lib/softsensor")

_UNSEEN = {
    rb"^ *\t": "is indented with a tab; use spaces",
    rb"^[^#]*\xc2\xa0": "has a no-break space, as text from a web page may; type a plain space",
}


def load(path: Path) -> Config:
    try:
        with path.open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the config {path}: {error.strerror}") from None
    if len(source) > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES >> 20} MB; is it the config?")
    try:
        return _config(from_yaml(source), _folder(path), default_state_dir(path))
    except ConfigError as error:
        line, problem = _unseen_cause(source, error.line or 1) or (error.line, error)
        raise UsageError(f"{path}, line {line}: {problem}") from None


def parse(document: object, folder: Path = Path()) -> Config:
    """A config from plain data. Relative paths start at `folder`."""
    try:
        return _config(from_data(document), folder, folder / "state")
    except ConfigError as error:
        raise UsageError(str(error)) from None


def state_dir_of(path: Path) -> Path:
    """Where a config keeps its state. If it does not load, its one line that says so will do."""
    with suppress(UsageError):
        return load(path).state_dir
    folder = _folder(path)
    with suppress(OSError, ConfigError):
        for line in re.findall(rb"^state_dir *:.*", path.read_bytes(), re.MULTILINE)[:1]:
            document = from_yaml(line + b"\nsensors: {any: {inputs: [any]}}")
            return _config(document, folder, folder).state_dir
    return default_state_dir(path)


def service_of(path: Path) -> str | None:
    """NAME, if this is the config of the service softsensor@NAME."""
    return path.stem if _folder(path) == SERVICE_CONFIGS else None


def default_state_dir(path: Path) -> Path:
    """A service's commands must find its state, whether or not systemd started them."""
    if service := service_of(path):
        return SERVICE_STATES / service
    return Path(os.environ.get("STATE_DIRECTORY", "").partition(":")[0] or _folder(path) / "state")


def _folder(path: Path) -> Path:
    return Path(os.path.abspath(path)).parent  # noqa: PTH100 (a link keeps its own folder)


def _config(document: Node, folder: Path, state_dir: Path) -> Config:
    config: Config = build(Config, document, (), folder)
    stated = isinstance(document.value, dict) and "state_dir" in document.value
    return config if stated else replace(config, state_dir=state_dir.absolute())


def _unseen_cause(source: bytes, line: int) -> tuple[int, str] | None:
    """A character near the error that looks like a space, which would make any message puzzling."""
    lines = source.splitlines()
    for number in (line, line - 1, line + 1):
        for pattern, problem in _UNSEEN.items():
            is_json = source.lstrip().startswith(b"{")  # where tabs are allowed
            if 0 < number <= len(lines) and not is_json and re.match(pattern, lines[number - 1]):
                return number, f"this line {problem}"
    return None
