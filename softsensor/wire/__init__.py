"""Payloads to readings and labs, and predictions to payloads. No sockets, no numerical library.

A format's reader turns a payload into rows of raw values (`rows`). What a name, a time and a
value mean is then decided once for all formats (`names`, `times`, `numbers`).
"""

from softsensor.wire.decoder import Decoder
from softsensor.wire.output import encode_event, encode_predictions

__all__ = ["Decoder", "encode_event", "encode_predictions"]
