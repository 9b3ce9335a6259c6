"""Saves text as files and reads them back through the product."""

import math
from itertools import count

from softsensor.config import parse
from softsensor.events import iso
from softsensor.files import Problems, read_labs, read_measurements

SENSORS = {"butane": {"inputs": ["TI101", "FI102"]}}


class Reader:
    """Settings are keys of the config. Those under `files` can be given directly."""

    def __init__(self, folder):
        self.folder = folder
        self._names = (f"file{number}.csv" for number in count())

    def rows(self, *contents, **settings):
        """{time: values}, with None where a tag is silent."""
        config = self._config("measurements", settings)
        with read_measurements(self._paths(contents), config, self._problems) as history:
            rows = [row for b in history.blocks() for row in zip(b.time, b.values, strict=True)]
        times = [time for time, _ in rows]
        assert times == sorted(set(times))
        return {iso(t): tuple(None if math.isnan(v) else v for v in row) for t, row in rows}

    def labs(self, *contents, **settings):
        config = self._config("labs", settings)
        return read_labs(self._paths(contents), config, self._problems)

    @property
    def problems(self):
        return "\n".join(self._problems.sentences())

    def _config(self, section, settings):
        self._problems = Problems()
        top = {k: settings.pop(k) for k in ("sensors", "timezone", "lab_delay") if k in settings}
        return parse({"sensors": SENSORS, **top, "files": {section: settings}})

    def _paths(self, contents):
        paths = []
        for content in contents:
            if isinstance(content, str | bytes):
                path = self.folder / next(self._names)
                path.write_bytes(content.encode() if isinstance(content, str) else content)
                content = path
            paths.append(content)
        return paths
