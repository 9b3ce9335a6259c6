"""Reading a config file."""

from pathlib import Path
from typing import Any

import msgspec
import yaml

from softsensor.config.formula import Formula
from softsensor.config.root import Config
from softsensor.config.values import Duration
from softsensor.events import UsageError


def load(path: Path) -> Config:
    return parse(yaml.safe_load(path.read_bytes()), path.resolve().parent)


def parse(document: object, folder: Path = Path()) -> Config:
    """A config from plain data. Relative paths start at `folder`."""

    def build(kind: type, value: Any) -> object:
        if kind is Duration:
            return Duration.parse(value)
        return Formula(str(value)) if kind is Formula else folder / value

    try:
        config = msgspec.convert(document, Config, dec_hook=build)
    except msgspec.ValidationError as error:
        raise UsageError(str(error)) from None
    return msgspec.structs.replace(config, state_dir=(folder / config.state_dir).absolute())
