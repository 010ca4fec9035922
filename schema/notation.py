"""Reads the notation that schema/README.md describes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

LAST_VERSION = 32767
MAX_TAG = 126  # So that the count of tags takes one byte.
INTEGERS = ("int8", "int16", "int32", "int64", "uint16", "uint32")
PRIMITIVES = ("bool", *INTEGERS, "float64", "uuid", "string", "bytes", "records")


class SchemaError(Exception):
    pass


@dataclass(frozen=True)
class Versions:
    low: int
    high: int

    @staticmethod
    def parse(text: str) -> Versions:
        if text == "none":
            return NONE
        match = re.fullmatch(r"(\d+)(?:(\+)|-(\d+))?", text)
        if not match:
            raise SchemaError(f"expected versions such as 3, 3+, 3-5 or none, found '{text}'")
        return Versions(int(match[1]), LAST_VERSION if match[2] else int(match[3] or match[1]))

    def __contains__(self, version: int) -> bool:
        return self.low <= version <= self.high


ALL = Versions(0, LAST_VERSION)
NONE = Versions(0, -1)


@dataclass
class Field:
    name: str
    type: str  # A primitive, or the name of a struct within its message.
    is_array: bool
    versions: Versions = ALL
    nullable: Versions = NONE
    tag: int | None = None
    default: str | None = None
    never_flexible: bool = False
    fields: list[Field] | None = None  # Of a struct.


@dataclass
class Message:
    kind: str  # request, response or message
    name: str  # With the suffix _request or _response.
    key: int | None
    versions: Versions
    flexible: Versions
    fields: list[Field] = field(default_factory=list)


def parse_message(words: list[str]) -> Message:
    if len(words) < 2 or words[0] not in ("request", "response", "message"):
        raise SchemaError("expected 'request NAME', 'response NAME' or 'message NAME'")
    options = dict(word.partition("=")[::2] for word in words[2:])
    if not {"versions", "flexible"} <= set(options) <= {"versions", "flexible", "key"}:
        raise SchemaError("expected versions=, flexible= and perhaps key=")
    return Message(
        kind=words[0],
        name=words[1] if words[0] == "message" else f"{words[1]}_{words[0]}",
        key=int(options["key"]) if "key" in options else None,
        versions=Versions.parse(options["versions"]),
        flexible=Versions.parse(options["flexible"]),
    )


def parse_field(words: list[str], opens_struct: bool, earlier: dict[str, list[Field]]) -> Field:
    if len(words) < 2:
        raise SchemaError("expected a field's name and type")
    result = Field(words[0], words[1].removeprefix("[]"), is_array=words[1].startswith("[]"))
    if opens_struct == (result.type in PRIMITIVES or result.type in earlier):
        raise SchemaError(
            f"'{result.type}' must be a primitive, an earlier struct, or a new one followed by '{{'"
        )
    result.fields = [] if opens_struct else earlier.get(result.type)
    for word in words[2:]:
        option, _, value = word.partition("=")
        if word[0].isdigit():
            result.versions = Versions.parse(word)
        elif option == "nullable":
            result.nullable = Versions.parse(value) if value else ALL
        elif option == "tag" and value.isdigit() and int(value) <= MAX_TAG:
            result.tag = int(value)
        elif option == "default" and value:
            result.default = value
        elif word == "flexible=none":
            result.never_flexible = True
        else:
            raise SchemaError(f"unknown option '{word}'")
    return result


def read(path: Path) -> list[Message]:
    messages: list[Message] = []
    open_structs: list[list[Field]] = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), start=1):
        words = line.partition("#")[0].split()
        opens = words[-1:] == ["{"]
        if opens:
            words.pop()
        try:
            if words == ["}"] and open_structs:
                open_structs.pop()
            elif open_structs and words:
                member = parse_field(words, opens, dict(structs(open_structs[-1])))
                open_structs[-1].append(member)
                if opens and member.fields is not None:
                    open_structs.append(member.fields)
            elif opens:
                messages.append(parse_message(words))
                open_structs.append(messages[-1].fields)
            elif words:
                raise SchemaError("expected a message, opened with '{'")
        except (SchemaError, ValueError) as error:
            raise SchemaError(f"{path}:{number}: {error}") from None
    if open_structs:
        raise SchemaError(f"{path}: a '}}' is missing at the end")
    return messages


def structs(fields: list[Field]) -> Iterator[tuple[str, list[Field]]]:
    """Each struct below `fields` as its type name and members, inner ones first."""
    for member in fields:
        if member.fields is not None:
            yield from structs(member.fields)
            yield member.type, member.fields
