"""Builds and reads record batches (magic 2). The builder will write whatever lie it is told."""

import dataclasses
import gzip
import struct
from collections.abc import Iterable, Sequence

import crc32c
import lz4.frame
import snappy
import zstandard

from harness.wait import now_ms
from harness.wire import MalformedError, Reader, varint

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")  # In the order of their ids.
# "snappy" is one raw block, as librdkafka writes; Java's client frames its blocks.
ENCODINGS = (*CODECS, "snappy-java")

LOG_APPEND_TIME = 0x08
TRANSACTIONAL = 0x10
CONTROL = 0x20
DELETE_HORIZON = 0x40

HEADER_BYTES = 61
CRC_START = 21  # The CRC covers the batch from here on.

_PREFIX = struct.Struct(">qiibI")  # Base offset, length, leader epoch, magic, CRC.
_CHECKED = struct.Struct(">hiqqqhii")  # From the attributes to the record count.
_JAVA_SNAPPY_HEADER = b"\x82SNAPPY\x00" + struct.pack(">ii", 1, 1)
_JAVA_SNAPPY_BLOCK_BYTES = 32 * 1024


@dataclasses.dataclass(frozen=True)
class Record:
    """To build(), `offset` is the delta and None means the next; read() gives it in full."""

    value: bytes | None
    key: bytes | None = None
    timestamp: int | None = None
    headers: tuple[tuple[bytes, bytes | None], ...] = ()
    offset: int | None = None


@dataclasses.dataclass(frozen=True)
class Batch:
    base_offset: int
    last_offset: int
    leader_epoch: int
    attributes: int
    base_timestamp: int
    max_timestamp: int
    producer_id: int
    producer_epoch: int
    base_sequence: int
    records: list[Record]
    data: bytes = dataclasses.field(repr=False)

    @property
    def codec(self) -> str:
        return CODECS[self.attributes & 7]


def compress(encoding: str, data: bytes) -> bytes:
    match encoding:
        case "none":
            return data
        case "gzip":
            return gzip.compress(data, mtime=0)
        case "snappy":
            return bytes(snappy.compress(data))
        case "snappy-java":
            starts = range(0, len(data), _JAVA_SNAPPY_BLOCK_BYTES)
            blocks = (compress("snappy", data[i : i + _JAVA_SNAPPY_BLOCK_BYTES]) for i in starts)
            return _JAVA_SNAPPY_HEADER + b"".join(struct.pack(">i", len(b)) + b for b in blocks)
        case "lz4":
            return bytes(lz4.frame.compress(data, block_linked=False, store_size=False))
        case "zstd":
            return zstandard.compress(data)
    raise ValueError(f"{encoding} is not one of {ENCODINGS}")


def decompress(codec: str, data: bytes) -> bytes:
    match codec:
        case "none":
            return data
        case "gzip":
            return gzip.decompress(data)
        case "snappy" if data.startswith(_JAVA_SNAPPY_HEADER[:8]):
            reader = Reader(data[len(_JAVA_SNAPPY_HEADER) :])
            blocks = []
            while reader.remaining:
                blocks.append(snappy.decompress(reader.take(reader.number(">i"))))
            return b"".join(blocks)
        case "snappy":
            return bytes(snappy.decompress(data))
        case "lz4":
            return bytes(lz4.frame.decompress(data))
        case "zstd":
            return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    raise ValueError(f"{codec} is not one of {CODECS}")


def encode_record(record: Record, offset_delta: int = 0, timestamp_delta: int = 0) -> bytes:
    parts = [b"\0", varint(timestamp_delta), varint(offset_delta)]
    parts += [_sized(record.key), _sized(record.value), varint(len(record.headers))]
    parts += [_sized(key) + _sized(value) for key, value in record.headers]
    return _sized(b"".join(parts))


def build(
    records: Iterable[Record | bytes],
    encoding: str = "none",
    *,
    producer_id: int = -1,
    producer_epoch: int = -1,
    base_sequence: int = -1,
    flags: int = 0,
    base_offset: int = 0,
    leader_epoch: int = -1,
    magic: int = 2,
    count: int | None = None,
    last_offset_delta: int | None = None,
    max_timestamp: int | None = None,
    payload: bytes | None = None,
    length: int | None = None,
    crc: int | None = None,
) -> bytes:
    """One batch; plain bytes stand for a keyless record stamped now.

    The arguments from `count` on replace what would be computed, and `payload` is everything after
    the header, as it goes on the wire. The CRC is right for the result unless it is given.
    """
    items = [Record(item) if isinstance(item, bytes) else item for item in records]
    now = now_ms()
    times = [now if item.timestamp is None else item.timestamp for item in items] or [now]
    if payload is None:
        encoded = (
            encode_record(item, _or(item.offset, index), times[index] - times[0])
            for index, item in enumerate(items)
        )
        payload = compress(encoding, b"".join(encoded))
    checked = _CHECKED.pack(
        CODECS.index(encoding.removesuffix("-java")) | flags,
        _or(last_offset_delta, len(items) - 1),
        times[0],
        _or(max_timestamp, max(times)),
        producer_id,
        producer_epoch,
        base_sequence,
        _or(count, len(items)),
    )
    checked += payload
    length = _or(length, CRC_START - 12 + len(checked))
    crc = _or(crc, crc32c.crc32c(checked))
    return _PREFIX.pack(base_offset, length, leader_epoch, magic, crc) + checked


def read(data: bytes) -> list[Batch]:
    """The whole batches in a Fetch reply or a segment file, each checked against its CRC.

    A last batch that is cut short is left out, as clients do: a broker may stop at a byte limit.
    """
    found = []
    position = 0
    while len(data) - position >= HEADER_BYTES:
        end = position + 12 + _PREFIX.unpack_from(data, position)[1]
        if end > len(data):
            break
        found.append(_read_batch(data[position:end]))
        position = end
    return found


def records_of(batches: Sequence[Batch]) -> list[Record]:
    return [record for batch in batches for record in batch.records]


def _read_batch(data: bytes) -> Batch:
    if len(data) < HEADER_BYTES:
        raise MalformedError(f"a batch of {len(data)} bytes is shorter than its header")
    base_offset, _, leader_epoch, magic, crc = _PREFIX.unpack_from(data)
    if magic != 2 or crc != crc32c.crc32c(data[CRC_START:]):
        raise MalformedError(f"the batch at offset {base_offset} has a wrong magic or CRC")
    attributes, last_delta, base_time, max_time, producer_id, epoch, sequence, count = (
        _CHECKED.unpack_from(data, CRC_START)
    )
    payload = data[HEADER_BYTES:]
    reader = Reader(payload and decompress(CODECS[attributes & 7], payload))
    records = [_read_record(reader, base_offset, base_time) for _ in range(count)]
    reader.expect_end(f"the batch at offset {base_offset}")
    if attributes & LOG_APPEND_TIME:
        records = [dataclasses.replace(record, timestamp=max_time) for record in records]
    return Batch(
        base_offset=base_offset,
        last_offset=base_offset + last_delta,
        leader_epoch=leader_epoch,
        attributes=attributes,
        base_timestamp=base_time,
        max_timestamp=max_time,
        producer_id=producer_id,
        producer_epoch=epoch,
        base_sequence=sequence,
        records=records,
        data=data,
    )


def _read_record(batch: Reader, base_offset: int, base_timestamp: int) -> Record:
    reader = Reader(batch.take(batch.varint()))
    reader.take(1)  # Attributes, which have no meaning yet.
    timestamp = base_timestamp + reader.varint()
    offset = base_offset + reader.varint()
    key, value = _read_sized(reader), _read_sized(reader)
    count = reader.varint()
    headers = tuple((reader.take(reader.varint()), _read_sized(reader)) for _ in range(count))
    reader.expect_end(f"the record at offset {offset}")
    return Record(value, key, timestamp, headers, offset)


def _sized(data: bytes | None) -> bytes:
    return varint(-1) if data is None else varint(len(data)) + data


def _read_sized(reader: Reader) -> bytes | None:
    size = reader.varint()
    return None if size == -1 else reader.take(size)


def _or(given: int | None, computed: int) -> int:
    return computed if given is None else given
