"""schema/api and schema/record say what the definitions in Kafka's jars say, version by version."""

import json
import re

import notation
import pytest
from notation import Versions

from harness import kafka

MESSAGES = {
    message.name: message
    for folder in ("api", "record")
    for path in sorted((kafka.ROOT / "schema" / folder).glob("*.schema"))
    for message in notation.read(path)
}


def plain(name):
    return name.replace("_", "").lower()


def definition_of(name):
    (path,) = (
        path for path in kafka.definitions().rglob("*.json") if plain(path.stem) == plain(name)
    )
    return json.loads(re.sub(r"^\s*//.*$", "", path.read_text(), flags=re.MULTILINE))


def default_of(value, kind):
    text = "" if value is None else str(value).lower()
    if "int" in kind and not kind.startswith("[]"):
        return int(text or "0", 0)
    return "" if text == "false" else text


def our_fields(fields, version):
    return [
        {
            "name": plain(field.name),
            "type": (kind := "[]" * field.is_array + ("struct" if field.fields else field.type)),
            "nullable": version in field.nullable,
            "tag": field.tag,
            "default": default_of(field.default, kind),
            "never_flexible": field.never_flexible,
            "fields": field.fields and our_fields(field.fields, version),
        }
        for field in fields
        if version in field.versions
    ]


def kafka_fields(fields, version, common):
    result = []
    for field in fields:
        if version not in Versions.parse(field.get("versions") or field["taggedVersions"]):
            continue
        element = field["type"].removeprefix("[]")
        members = field.get("fields") or common.get(element)
        kind = field["type"].replace(element, "struct") if members else field["type"]
        default = field.get("default", "")
        is_tagged = version in Versions.parse(field.get("taggedVersions", "none"))
        result.append(
            {
                "name": plain(field["name"]),
                "type": kind,
                "nullable": version in Versions.parse(field.get("nullableVersions", "none")),
                "tag": int(field["tag"]) if is_tagged else None,
                "default": default_of("null" if default is None else default, kind),
                "never_flexible": field.get("flexibleVersions") == "none",
                "fields": members and kafka_fields(members, version, common),
            }
        )
    return result


@pytest.mark.parametrize("name", MESSAGES)
def test_a_message_matches_kafkas_definition(name):
    ours, theirs = MESSAGES[name], definition_of(name)
    common = {struct["name"]: struct["fields"] for struct in theirs.get("commonStructs", [])}
    assert ours.key == theirs.get("apiKey")
    assert ours.versions == Versions.parse(theirs["validVersions"])
    assert ours.flexible == Versions.parse(theirs["flexibleVersions"])
    for version in range(ours.versions.low, ours.versions.high + 1):
        assert our_fields(ours.fields, version) == kafka_fields(theirs["fields"], version, common)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("message a versions=0 {\n}", ":1: expected versions=, flexible="),
        ("message a versions=0 flexible=none {\n b int33\n}", ":2: 'int33' must be a primitive"),
        ("message a versions=0 flexible=none {\n b int32 3..4\n}", ":2: expected versions such as"),
        ("message a versions=0 flexible=none {\n b int32 nulable\n}", ":2: unknown option"),
        ("message a versions=0 flexible=none {\n b int32", "a '}' is missing"),
    ],
)
def test_a_slip_in_a_schema_is_named_with_its_line(tmp_path, text, complaint):
    path = tmp_path / "a.schema"
    path.write_text(text)
    with pytest.raises(notation.SchemaError, match=re.escape(complaint)):
        notation.read(path)
