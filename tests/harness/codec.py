"""Encodes and decodes any Kafka message, by interpreting Kafka's own JSON definitions.

A message is a dict keyed by the definition's field names in snake_case. In both directions a
missing field has its default. Encoding drops fields that the version lacks, so one dict serves
every version; the key UNKNOWN_TAGS adds {tag: bytes} to a flexible struct. Decoding is stricter
than any client: stray nulls, unknown or unordered tags and leftover bytes are all errors.
"""

import dataclasses
import functools
import json
import re
import struct
import uuid
from collections.abc import Mapping
from typing import Any

from harness import errors, kafka
from harness.wire import MalformedError, Reader, unsigned_varint

UNKNOWN_TAGS = "unknown_tags"
ZERO_UUID = uuid.UUID(int=0)

_NUMBERS = {
    "bool": ">?",
    "int8": ">b",
    "int16": ">h",
    "uint16": ">H",
    "int32": ">i",
    "int64": ">q",
    "float64": ">d",
}


class Struct(dict[str, Any]):
    """A decoded struct, whose fields also read as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


@dataclasses.dataclass(frozen=True)
class Field:
    name: str
    type: str  # Of the elements, for an array.
    is_array: bool
    versions: range
    nullable: range
    flexible: range
    tag: int | None
    tagged: range
    default_text: str | None
    fields: tuple["Field", ...]

    def default(self) -> Any:
        text = self.default_text
        if text == "null":
            return None
        if self.is_array:
            return []
        if self.fields:
            return Struct({field.name: field.default() for field in self.fields})
        if self.type == "bool":
            return (text or "").lower() == "true"
        if self.type in _NUMBERS:
            return float(text or 0) if self.type == "float64" else int(text or "0", 0)
        return {"string": text or "", "uuid": ZERO_UUID, "bytes": b"", "records": None}[self.type]


@dataclasses.dataclass(frozen=True)
class Message:
    name: str
    api_key: int
    versions: range  # Without a latest version that is still unstable.
    flexible: range
    fields: tuple[Field, ...]

    def encode(self, version: int, values: Mapping[str, Any]) -> bytes:
        return _Encoder(version, version in self.flexible).struct(self.fields, values)

    def read(self, version: int, reader: Reader) -> Struct:
        return _Decoder(version, version in self.flexible, reader).struct(self.fields)

    def decode(self, version: int, data: bytes) -> Struct:
        reader = Reader(data)
        values = self.read(version, reader)
        reader.expect_end(f"{self.name} v{version}")
        return values


def read_definition(name: str) -> Any:
    """The JSON of common/message/NAME.json, which has comments."""
    text = (kafka.definitions() / "common" / "message" / f"{name}.json").read_text()
    return json.loads(re.sub(r'("(?:\\.|[^"\\\n])*")|//.*', lambda found: found[1] or "", text))


@functools.cache
def message(name: str) -> Message:
    """A definition by name, such as "FetchRequest" or "ConsumerProtocolSubscription"."""
    source = read_definition(name)
    common = {entry["name"]: entry["fields"] for entry in source.get("commonStructs", [])}
    valid = _version_range(source["validVersions"])
    return Message(
        name=name,
        api_key=source.get("apiKey", -1),
        versions=valid[:-1] if source.get("latestVersionUnstable") else valid,
        flexible=_version_range(source["flexibleVersions"]),
        fields=tuple(_field(entry, common) for entry in source["fields"]),
    )


def versions(api: str, since: int = 0) -> range:
    """The versions that Kafka serves of an API, such as "Fetch"."""
    served = message(f"{api}Request").versions
    return range(max(served.start, since), served.stop)


def _version_range(text: str) -> range:
    if text == "none":
        return range(0)
    if text.endswith("+"):
        return range(int(text[:-1]), 2**15)
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def _field(source: Any, common: Mapping[str, Any]) -> Field:
    type_name = source["type"].removeprefix("[]")
    children = source.get("fields", common.get(type_name, []))
    return Field(
        name=re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", source["name"]).lower(),
        type=type_name,
        is_array=source["type"].startswith("[]"),
        versions=_version_range(source.get("versions") or source["taggedVersions"]),
        nullable=_version_range(source.get("nullableVersions", "none")),
        flexible=_version_range(source.get("flexibleVersions", "0+")),
        tag=int(source["tag"]) if "tag" in source else None,
        tagged=_version_range(source.get("taggedVersions", "none")),
        default_text=str(source["default"]) if "default" in source else None,
        fields=tuple(_field(child, common) for child in children),
    )


@dataclasses.dataclass
class _Encoder:
    version: int
    flexible: bool

    def struct(self, fields: tuple[Field, ...], values: Mapping[str, Any]) -> bytes:
        if strangers := values.keys() - {UNKNOWN_TAGS, *(field.name for field in fields)}:
            raise KeyError(f"{strangers} not among {[field.name for field in fields]}")
        parts = []
        tags = dict(values.get(UNKNOWN_TAGS, {}))
        for field in fields:
            if self.version not in field.versions:
                continue
            if self.version not in field.tagged:
                value = values[field.name] if field.name in values else field.default()
                parts.append(self._field(field, value))
            elif field.name in values:
                tags[field.tag] = self._field(field, values[field.name])
        if self.flexible:
            parts.append(unsigned_varint(len(tags)))
            for tag, data in sorted(tags.items()):
                parts += [unsigned_varint(tag), unsigned_varint(len(data)), data]
        return b"".join(parts)

    def _field(self, field: Field, value: Any) -> bytes:
        if field.is_array:
            items = (self._item(field, item) for item in value or [])
            return self._length(field, ">i", value) + b"".join(items)
        if field.fields and self.version in field.nullable:
            return b"\xff" if value is None else b"\x01" + self._item(field, value)
        return self._item(field, value)

    def _item(self, field: Field, value: Any) -> bytes:
        if field.fields:
            return self.struct(field.fields, value)
        if field.type in _NUMBERS:
            return struct.pack(_NUMBERS[field.type], value)
        if field.type == "uuid":
            return bytes(value.bytes)
        data = value.encode() if isinstance(value, str) else value
        return self._length(field, ">h" if field.type == "string" else ">i", data) + (data or b"")

    def _length(self, field: Field, classic_layout: str, value: Any) -> bytes:
        length = -1 if value is None else len(value)
        if self.flexible and self.version in field.flexible:
            return unsigned_varint(length + 1)
        return struct.pack(classic_layout, length)


@dataclasses.dataclass
class _Decoder:
    version: int
    flexible: bool
    reader: Reader

    def struct(self, fields: tuple[Field, ...]) -> Struct:
        values = Struct()
        for field in fields:
            inline = self.version in field.versions and self.version not in field.tagged
            values[field.name] = self._field(field) if inline else field.default()
        if self.flexible:
            self._read_tags(fields, values)
        return values

    def _read_tags(self, fields: tuple[Field, ...], values: Struct) -> None:
        by_tag = {field.tag: field for field in fields if self.version in field.tagged}
        previous = -1
        for _ in range(self.reader.unsigned_varint()):
            tag = self.reader.unsigned_varint()
            if tag not in by_tag or tag <= previous:
                raise MalformedError(f"tag {tag} is unknown or out of order after {values}")
            inner = Reader(self.reader.take(self.reader.unsigned_varint()))
            values[by_tag[tag].name] = _Decoder(self.version, True, inner)._field(by_tag[tag])
            inner.expect_end(by_tag[tag].name)
            previous = tag

    def _field(self, field: Field) -> Any:
        if field.is_array:
            count = self._length(field, ">i")
            return None if count is None else [self._item(field) for _ in range(count)]
        if field.fields and self.version in field.nullable and self.reader.number(">b") < 0:
            return None
        return self._item(field)

    def _item(self, field: Field) -> Any:
        if field.fields:
            return self.struct(field.fields)
        if field.type in _NUMBERS:
            number = self.reader.number(_NUMBERS[field.type])
            return errors.named(number) if field.name.endswith("error_code") else number
        if field.type == "uuid":
            return uuid.UUID(bytes=self.reader.take(16))
        size = self._length(field, ">h" if field.type == "string" else ">i")
        if size is None:
            return None
        data = self.reader.take(size)
        return data.decode() if field.type == "string" else data

    def _length(self, field: Field, classic_layout: str) -> int | None:
        if self.flexible and self.version in field.flexible:
            length = self.reader.unsigned_varint() - 1
        else:
            length = self.reader.number(classic_layout)
        if length == -1 and self.version in field.nullable:
            return None
        if length < 0:
            raise MalformedError(f"{field.name} has length {length} in v{self.version}")
        return length
