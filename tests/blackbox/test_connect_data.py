"""Converters, transforms and predicates in a running worker. tests/unit/data has their details."""

import json

import pytest

from harness.batches import Record
from harness.connect import JSON_CONVERTER, append_lines, file_sink, file_source, lines_of
from harness.wait import wait_until

TRANSFORMS = "org.apache.kafka.connect.transforms."
PLAIN_JSON = {"value.converter": JSON_CONVERTER, "value.converter.schemas.enable": "false"}


def chain(*steps):
    """Each step is a class's short name and its settings."""
    config = {"transforms": ",".join(f"t{index}" for index in range(len(steps)))}
    for index, (name, settings) in enumerate(steps):
        named = {"type": TRANSFORMS + name, **settings}
        config |= {f"transforms.t{index}.{key}": value for key, value in named.items()}
    return config


def predicate(name, /, **settings):
    named = {"type": f"{TRANSFORMS}predicates.{name}", **settings}
    return {f"predicates.{name}.{key}": value for key, value in named.items()}


def wait_for_records(client, topic, count):
    wait_until(lambda: client.end_offset(topic) >= count, f"{count} records")
    return client.read_records(topic)


def wait_for_lines(path, count):
    wait_until(lambda: len(lines_of(path)) >= count, f"{count} lines")
    return lines_of(path)


def test_a_source_makes_keyed_json_with_headers_of_lines(worker, client, topic, tmp_path):
    append_lines(tmp_path / "in", ["42", "-7"])
    steps = chain(
        ("HoistField$Value", {"field": "id"}),
        ("Cast$Value", {"spec": "id:int32"}),
        ("InsertField$Value", {"topic.field": "from!"}),
        ("ValueToKey", {"fields": "id"}),
        ("ExtractField$Key", {"field": "id"}),
        ("HeaderFrom$Value", {"fields": "from", "headers": "origin", "operation": "move"}),
        ("InsertHeader", {"header": "rate", "value.literal": "1.5"}),
        ("RegexRouter", {"regex": r"raw\.(.*)", "replacement": "$1"}),
    )
    converters = {
        "key.converter": "org.apache.kafka.connect.converters.IntegerConverter",
        "value.converter": JSON_CONVERTER,
    }
    worker.create(file_source(tmp_path / "in", f"raw.{topic.name}") | steps | converters)
    envelope = (
        b'{"schema":{"type":"struct","fields":[{"type":"int32","optional":false,"field":"id"}],'
        b'"optional":false},"payload":{"id":%d}}'
    )
    headers = ((b"origin", f"raw.{topic.name}".encode()), (b"rate", b"1.5"))
    assert [(r.key, r.value, r.headers) for r in wait_for_records(client, topic, 2)] == [
        (b"\0\0\0\x2a", envelope % 42, headers),
        (b"\xff\xff\xff\xf9", envelope % -7, headers),
    ]


def test_a_sink_filters_and_reshapes_plain_json(worker, client, topic, tmp_path):
    order = json.dumps({"id": 1, "card": {"number": "4111", "kind": "é"}, "debug": True}).encode()
    client.append(
        topic,
        [
            Record(None),
            Record(order, headers=((b"skip", None),)),
            Record(order, timestamp=1709209800001),
        ],
    )
    steps = chain(
        ("Filter", {"predicate": "RecordIsTombstone"}),
        ("Filter", {"predicate": "HasHeaderKey"}),
        ("Filter", {"predicate": "TopicNameMatches", "negate": "true"}),
        ("Flatten$Value", {"delimiter": "_"}),
        ("MaskField$Value", {"fields": "card_number", "replacement": "****"}),
        ("ReplaceField$Value", {"exclude": "debug", "renames": "card_kind:kind"}),
        ("TimestampRouter", {"topic.format": "day-${timestamp}"}),
        ("InsertField$Value", {"topic.field": "day", "offset.field": "offset"}),
    )
    predicates = {
        "predicates": "RecordIsTombstone,HasHeaderKey,TopicNameMatches",
        **predicate("RecordIsTombstone"),
        **predicate("HasHeaderKey", name="skip"),
        **predicate("TopicNameMatches", pattern=topic.name[:3] + ".*"),
    }
    worker.create(file_sink(tmp_path / "out", topic.name) | PLAIN_JSON | steps | predicates)
    expected = "{id=1, card_number=****, offset=2, day=day-20240229, kind=é}"
    assert wait_for_lines(tmp_path / "out", 1) == [expected]


def test_a_sink_reads_each_record_by_its_own_schema(worker, client, topic, tmp_path):
    def record(number):
        decimal = {
            "type": "bytes",
            "name": "org.apache.kafka.connect.data.Decimal",
            "parameters": {"scale": str(number % 3)},
            "field": f"f{number % 3}",
        }
        schema = {"type": "struct", "fields": [decimal]}
        return Record(
            json.dumps({"schema": schema, "payload": {decimal["field"]: "BNI="}}).encode()
        )

    client.append(topic, map(record, range(9)))
    converter = {"value.converter": JSON_CONVERTER, "value.converter.schemas.cache.size": 1}
    worker.create(file_sink(tmp_path / "out", topic.name) | converter)
    expected = ["Struct{f0=1234}", "Struct{f1=123.4}", "Struct{f2=12.34}"] * 3
    assert wait_for_lines(tmp_path / "out", 9) == expected


def test_what_is_not_json_goes_to_the_dead_letter_topic_as_it_was(worker, client, topic, tmp_path):
    dead = client.create_topic()
    headers = ((b"binary", b"\xff\0"), (b"padded", b"007"), (b"none", None))
    client.append(topic, [Record(b'{"a":', b"k", headers=headers), Record(b"[1]", headers=headers)])
    tolerant = {"errors.tolerance": "all", "errors.deadletterqueue.topic.name": dead.name}
    worker.create(file_sink(tmp_path / "out", topic.name) | PLAIN_JSON | tolerant)
    assert wait_for_lines(tmp_path / "out", 1) == ["[1]"]
    (letter,) = wait_for_records(client, dead, 1)
    assert (letter.key, letter.value, letter.headers) == (b"k", b'{"a":', headers)


def test_plain_json_fails_a_task_that_wants_schemas_with_advice(worker, client, topic, tmp_path):
    client.append(topic, [Record(b'{"a":1}')])
    config = file_sink(tmp_path / "out", topic.name) | {"value.converter": JSON_CONVERTER}
    assert "set schemas.enable=false" in worker.wait_for_failure(worker.submit(config))


def test_validation_finds_fault_with_a_transforms_settings(worker, tmp_path):
    config = file_sink(tmp_path / "out", "any") | {"name": "checked"}
    config |= chain(
        ("Cast$Value", {"spec": "a:long"}),
        ("RegexRouter", {"regex": "(", "replacement": "x"}),
        ("ReplaceField$Key", {"renames": "a"}),
        ("HoistField$Key", {"field": "fine"}),
    )
    result = worker.ok("PUT", "/connector-plugins/FileStreamSinkConnector/config/validate", config)
    values = [entry["value"] for entry in result["configs"]]
    faulty = {value["name"] for value in values if value and value["errors"]}
    assert faulty == {"transforms.t0.spec", "transforms.t1.regex", "transforms.t2.renames"}


@pytest.mark.klamm_only("Kafka reads the text as 0")
def test_a_failure_names_a_field_whose_name_is_cut_short(worker, client, topic, tmp_path):
    name = "x" + "é" * 100
    schema = {"type": "struct", "fields": [{"type": "int8", "field": name}]}
    client.append(topic, [json.dumps({"schema": schema, "payload": {name: "1"}}).encode()])
    config = file_sink(tmp_path / "out", topic.name) | {"value.converter": JSON_CONVERTER}
    trace = worker.wait_for_failure(worker.submit(config))
    assert f'field "{name[:30]}": found a string where the schema has type int8' in trace
