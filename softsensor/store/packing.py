"""Named arrays as bytes, with a checksum. Nothing is pickled."""

import zlib

import msgspec
import numpy as np

from softsensor.learning.types import Array, Arrays

_Packed = dict[str, tuple[str, tuple[int, ...], memoryview]]


def pack(arrays: Arrays) -> bytes:
    body = msgspec.msgpack.encode(
        {name: (array.dtype.str, array.shape, array.tobytes()) for name, array in arrays.items()}
    )
    return zlib.crc32(body).to_bytes(4) + body


def unpack(blob: bytes) -> Arrays | None:
    """None if the bytes are damaged."""
    body = memoryview(blob)[4:]
    if not body or zlib.crc32(body).to_bytes(4) != blob[:4]:
        return None
    return {
        name: np.frombuffer(data, dtype).reshape(shape).copy()
        for name, (dtype, shape, data) in msgspec.msgpack.decode(body, type=_Packed).items()
    }


def pack_bands(bands: Array) -> bytes:
    """Each input's largest value in full, and the bands' differences from it in half the bytes."""
    base = np.nan_to_num(np.fmax.reduce(bands))
    body: bytes = base.astype("<f8").tobytes() + (bands - base).astype("<f4").tobytes()
    return zlib.crc32(body).to_bytes(4) + body


def unpack_bands(blob: bytes, inputs: int) -> Array | None:
    """None if the bytes are damaged."""
    if len(blob) < 4 + 8 * inputs or zlib.crc32(memoryview(blob)[4:]).to_bytes(4) != blob[:4]:
        return None
    base = np.frombuffer(blob, "<f8", inputs, offset=4)
    differences = np.frombuffer(blob, "<f4", offset=4 + 8 * inputs).reshape(-1, inputs)
    bands: Array = base + differences
    return bands
