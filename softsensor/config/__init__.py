"""The config file: its keys, their defaults, and reading it. Imports no numerical library."""

from softsensor.config.loading import load, parse
from softsensor.config.root import Config

__all__ = ["Config", "load", "parse"]
