"""The output that is always there: JSON and bare numbers under `mqtt.prefix`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from softsensor.config import Config
from softsensor.daemon.link import Link, bad_status
from softsensor.events import Predictions
from softsensor.views.process import ProcessStats
from softsensor.wire import encode_predictions


@dataclass(frozen=True)
class Topics:
    """Publishes on the connection that brings the measurements."""

    _config: Config
    _link: Link
    _stats: ProcessStats

    async def start(self) -> None:
        """The link connects by itself."""

    def publish(self, predictions: Sequence[Predictions]) -> None:
        prefix, count = self._config.mqtt.prefix, sum(len(each.time) for each in predictions)
        messages = chain.from_iterable(encode_predictions(prefix, each) for each in predictions)
        if self._link.publish(messages):
            self._stats.published += count
        else:
            self._stats.unpublished += count

    async def stop(self) -> None:
        """Those who read only the bare topics cannot see an estimate expire, so it is made bad."""
        self._link.publish(bad_status(self._config, name) for name in self._config.sensors)
