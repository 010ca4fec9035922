"""The protocol's primitives: big-endian numbers and variable-length integers."""

import struct
from typing import Any


class MalformedError(Exception):
    """Bytes from the broker do not follow the protocol."""


def unsigned_varint(value: int) -> bytes:
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def varint(value: int) -> bytes:
    """Zigzag, as the fields of a record are."""
    return unsigned_varint(value << 1 if value >= 0 else (-value << 1) - 1)


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 0

    @property
    def remaining(self) -> int:
        return len(self._data) - self.position

    def take(self, size: int) -> bytes:
        if not 0 <= size <= self.remaining:
            raise MalformedError(f"{size} bytes wanted at {self.position}, {self.remaining} left")
        self.position += size
        return self._data[self.position - size : self.position]

    def number(self, layout: str) -> Any:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]

    def unsigned_varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise MalformedError(f"a varint runs past ten bytes at {self.position}")

    def varint(self) -> int:
        value = self.unsigned_varint()
        return value >> 1 ^ -(value & 1)

    def expect_end(self, what: str) -> None:
        if self.remaining:
            raise MalformedError(f"{self.remaining} bytes are left over after {what}")
