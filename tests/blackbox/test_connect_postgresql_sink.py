"""The PostgreSQL sink, against a real server, and the round trip from a table to a table."""

import json

import pytest

from harness.batches import Record
from harness.connect import STRING_CONVERTER, connector_path
from harness.postgresql import Server, quoted, records_in, wait_for_trouble
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("Kafka has no PostgreSQL connector")

LOGICAL = "org.apache.kafka.connect.data."
PEOPLE = "CREATE TABLE t (id int PRIMARY KEY, name text);"
SCHEMALESS = {"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false"}
BY_KEY = SCHEMALESS | {"insert.mode": "upsert", "pk.mode": "record_key", "pk.fields": "id"}
CREATING = {"auto.create": "true", "auto.evolve": "true"}


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server.start()


@pytest.fixture
def db(server):
    return server.create_database()


def record(value, key=None):
    value, key = (None if part is None else json.dumps(part).encode() for part in (value, key))
    return Record(value, key)


def struct(**fields):
    """Each field is its schema and its value. A string stands for that type, not optional."""
    schemas = [
        {"field": name, **({"type": schema} if isinstance(schema, str) else schema)}
        for name, (schema, _) in fields.items()
    ]
    payload = {name: value for name, (_, value) in fields.items()}
    return {"schema": {"type": "struct", "fields": schemas}, "payload": payload}


def logical(name, kind, **more):
    return {"type": kind, "name": LOGICAL + name, "version": 1, **more}


def tolerant(topic):
    return {
        "errors.tolerance": "all",
        "errors.deadletterqueue.topic.name": f"{topic.name}-dead",
        "errors.deadletterqueue.topic.replication.factor": 1,
        "errors.deadletterqueue.context.headers.enable": "true",
    }


def dead_letters(client, topic, count):
    """The cause of each, by its offset, once there are so many."""
    wait_until(lambda: len(records_in(client, f"{topic.name}-dead")) >= count, "dead letters")
    found = [dict(letter.headers) for letter in records_in(client, f"{topic.name}-dead")]
    assert len(found) == count
    return {
        int(headers[b"__connect.errors.offset"]): headers[
            b"__connect.errors.exception.message"
        ].decode()
        for headers in found
    }


def assert_causes(letters, expected):
    assert set(letters) == set(expected)
    for offset, cause in expected.items():
        assert cause in letters[offset]


def ids(db):
    return [row["id"] for row in db.table("t")]


# Modes and keys


@pytest.mark.parametrize(("batch_size", "transactions"), [(None, 1), (40, 3)])
def test_a_batch_is_one_transaction(worker, client, topic, db, batch_size, transactions):
    db.run(PEOPLE)
    client.append(topic, [record({"id": i}) for i in range(100)])
    worker.create(db.sink(topic.name, SCHEMALESS | {"batch.size": batch_size}))
    wait_for_value(lambda: ids(db), list(range(100)))
    assert db.values("SELECT count(DISTINCT xmin::text) FROM t") == [transactions]


def test_upserts_and_deletes_take_effect_in_order(worker, client, topic, db):
    db.run(PEOPLE)
    changes = [(1, "a"), (2, "b"), (1, None), (1, "c"), (2, "d"), (3, "e"), (3, None), (4, None)]
    client.append(topic, [record(name and {"name": name}, key) for key, name in changes])
    worker.create(db.sink(topic.name, BY_KEY | {"delete.enabled": "true"}))
    wait_for_value(lambda: db.table("t"), [{"id": 1, "name": "c"}, {"id": 2, "name": "d"}])


def test_update_changes_only_rows_that_are_there(worker, client, topic, db):
    db.run(PEOPLE + "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    rows = [{"id": 3, "name": "new"}, {"id": 1}, {"id": 2, "name": None}]
    client.append(topic, map(record, rows))
    settings = {"insert.mode": "update", "pk.mode": "record_value", "pk.fields": "id"}
    worker.create(db.sink(topic.name, SCHEMALESS | settings))
    wait_for_value(lambda: db.table("t"), [{"id": 1, "name": "a"}, {"id": 2, "name": None}])


@pytest.mark.full
def test_kafkas_coordinates_make_a_replay_harmless(worker, client, topic, db):
    client.append(topic, [b"one", b"two"])
    settings = {"insert.mode": "upsert", "pk.mode": "kafka", "value.converter": STRING_CONVERTER}
    place = {"__connect_topic": topic.name, "__connect_partition": 0}
    expected = [
        place | {"__connect_offset": offset, "record_value": value}
        for offset, value in enumerate(["one", "two"])
    ]
    for _ in range(2):
        name = worker.create(db.sink(topic.name, CREATING | settings))
        wait_until(lambda name=name: worker.offsets(name), "a commit")
        assert db.rows("SELECT * FROM t ORDER BY __connect_offset") == expected


def test_a_struct_key_and_a_whitelist_choose_the_columns(worker, client, topic, db):
    key = struct(shop=("string", "s"), id=("int32", 1))
    value = struct(id=("int32", 99), name=("string", "a"), secret=("string", "x"))
    client.append(topic, [record(None, key), record(value, key), record(value, key)])
    settings = {"pk.mode": "record_key", "fields.whitelist": "name", "delete.enabled": "true"}
    worker.create(db.sink(topic.name, CREATING | settings | {"insert.mode": "upsert"}))
    wait_for_value(lambda: db.table("t"), [{"shop": "s", "id": 1, "name": "a"}])
    keys = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 't'::regclass"
    assert "PRIMARY KEY (shop, id)" in db.values(keys)


@pytest.mark.full
def test_a_row_that_is_all_key_is_upserted_once(worker, client, topic, db):
    client.append(topic, map(record, [{"id": 1}, {"id": 1}, {"id": 2}]))
    settings = {"insert.mode": "upsert", "pk.mode": "record_value"}
    worker.create(db.sink(topic.name, SCHEMALESS | CREATING | settings))
    wait_for_value(lambda: ids(db), [1, 2])


# Tables and types

PRICE = logical("Decimal", "bytes", parameters={"scale": "2", "connect.decimal.precision": "5"})
POINT = {"type": "struct", "fields": [{"field": "x", "type": "double"}]}
TYPES = [
    ("boolean", True, "boolean", True),
    ("int8", -128, "smallint", -128),
    ("int32", 7, "integer", 7),
    ("int64", 2**63 - 1, "bigint", 2**63 - 1),
    ("float", 0.1, "real", 0.1),
    ("double", 0.30000000000000004, "double precision", 0.30000000000000004),
    ("string", "", "text", ""),
    ("bytes", "AP9c", "bytea", "\\x00ff5c"),
    (PRICE, "/2o=", "numeric(5,2)", -1.5),
    (logical("Date", "int32"), -719163, "date", "0001-12-31 BC"),
    (logical("Time", "int32"), 86_399_999, "time without time zone", "23:59:59.999"),
    (
        logical("Timestamp", "int64"),
        -1,
        "timestamp with time zone",
        "1969-12-31T23:59:59.999+00:00",
    ),
    (logical("Timestamp", "int64"), 2**63 - 1, "timestamp with time zone", "infinity"),
    (
        {"type": "array", "items": {"type": "string", "optional": True}},
        ['a,"\\}', None, "NULL", ""],
        "text[]",
        ['a,"\\}', None, "NULL", ""],
    ),
    ({"type": "array", "items": POINT}, [{"x": 1.5}], "jsonb", [{"x": 1.5}]),
    (
        {"type": "map", "keys": {"type": "int32"}, "values": {"type": "string"}},
        [[1, '"\n']],
        "jsonb",
        {"1": '"\n'},
    ),
]


def test_auto_create_gives_each_schema_its_type(worker, client, topic, db):
    client.append(topic, [record(struct(**{f"c{i}": row[:2] for i, row in enumerate(TYPES)}))])
    worker.create(db.sink(topic.name, {"auto.create": "true"}))
    (row,) = wait_until(lambda: db.table("t"), "a row")
    assert list(row.values()) == [row[3] for row in TYPES]
    assert db.columns("t") == {f"c{i}": f"{row[2]} NOT NULL" for i, row in enumerate(TYPES)}


@pytest.mark.full
def test_values_take_the_types_of_columns_that_are_there(worker, client, topic, db):
    db.run(
        "CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE t (u uuid, m mood, j json, list jsonb,"
        " n numeric, local timestamp, micros timestamptz, untouched int DEFAULT 5)"
    )
    uuid = "00000000-0000-0000-0000-00000000000a"
    value = struct(
        u=("string", uuid),
        m=("string", "glad"),
        j=("string", '{"a": 1}'),
        list=({"type": "array", "items": {"type": "int32"}}, [1, 2]),
        n=("double", 0.1),
        local=(logical("Timestamp", "int64"), 0),
        micros=("int64", 1_000_002),
    )
    client.append(topic, [record(value)])
    settings = {"db.timezone": "America/New_York", "timestamp.fields.list": "micros"}
    worker.create(db.sink(topic.name, settings))
    expected = {"u": uuid, "m": "glad", "j": {"a": 1}, "list": [1, 2], "n": 0.1, "untouched": 5}
    expected |= {"local": "1969-12-31T19:00:00", "micros": "1970-01-01T00:00:01.000002+00:00"}
    wait_for_value(lambda: db.table("t"), [expected])


def test_auto_evolve_adds_columns_with_their_defaults(worker, client, topic, db):
    db.run("CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
    default = "\\'); DROP TABLE t; --"
    new = struct(
        id=("int32", 3), plain=("int32", 5), named=({"type": "string", "default": default}, "x")
    )
    client.append(topic, [record(struct(id=("int32", 2))), record(new)])
    worker.create(db.sink(topic.name, {"auto.evolve": "true"}))
    old = {"plain": None, "named": default}
    expected = [{"id": 1} | old, {"id": 2} | old, {"id": 3, "plain": 5, "named": "x"}]
    wait_for_value(lambda: db.table("t"), expected)
    assert db.columns("t") == {"id": "integer", "plain": "integer", "named": "text NOT NULL"}


@pytest.mark.full
@pytest.mark.parametrize(("replaces", "expected"), [("true", 7), ("false", None)])
def test_a_null_becomes_its_default_if_asked(worker, client, topic, db, replaces, expected):
    schema = {"type": "int32", "optional": True, "default": 7}
    client.append(topic, [record(struct(n=(schema, None)))])
    settings = {"value.converter.replace.null.with.default": "false"}
    settings["replace.null.with.default"] = replaces
    worker.create(db.sink(topic.name, CREATING | settings))
    wait_for_value(lambda: db.table("t"), [{"n": expected}])


@pytest.mark.full
def test_json_with_no_schema_makes_columns_from_its_values(worker, client, topic, db):
    rows = [{"id": 1, "later": None}, {"id": 2, "later": "x", "tags": [1, "a"], "more": {"a": 1.5}}]
    client.append(topic, map(record, rows))
    worker.create(db.sink(topic.name, SCHEMALESS | CREATING))
    wait_for_value(lambda: db.table("t"), [rows[0] | {"tags": None, "more": None}, rows[1]])
    assert db.columns("t") == {"id": "bigint", "later": "text", "tags": "jsonb", "more": "jsonb"}


@pytest.mark.full
def test_a_task_uses_a_table_that_another_is_creating(worker, client, topic, db):
    client.append(topic, [record({"id": 1, "name": "a"})])
    with db.transaction("CREATE TABLE t (id int)"):
        worker.create(db.sink(topic.name, SCHEMALESS | CREATING))
        wait_until(lambda: db.sessions("wait_event_type = 'Lock'"), "it to try too")
    wait_for_value(lambda: db.table("t"), [{"id": 1, "name": "a"}])


@pytest.mark.full
def test_a_column_that_goes_in_the_middle_of_a_batch_comes_back(worker, client, topic, db):
    db.run(PEOPLE)
    client.append(topic, [record({"id": 1, "name": "a"})])
    with db.transaction("ALTER TABLE t DROP name"):
        worker.create(db.sink(topic.name, SCHEMALESS | CREATING))
        wait_until(lambda: db.sessions("wait_event_type = 'Lock'"), "it to write")
    wait_for_value(lambda: db.table("t"), [{"id": 1, "name": "a"}])


def test_hostile_names_and_values_are_only_text(worker, client, topic, db):
    table = 'x"); DROP TABLE kept; --.é'
    names = ['a"b', "a'; --", "$1", "%s%n", "select", "A", "a", " ", "é" * 31 + "x"]
    row = dict.fromkeys(names, "'); DROP TABLE kept; -- \\ $1 \n😀")
    db.run('CREATE TABLE kept (); CREATE SCHEMA "my.schema"')
    keys = [{'i"d': "' OR true --"}, {'i"d': "other"}]
    client.append(topic, [record(row, keys[0]), record(row, keys[1]), record(row, keys[1])])
    client.append(topic, [record(None, keys[0])])
    settings = {
        "pk.fields": None,
        "delete.enabled": "true",
        "table.name.format": '"my.schema".${topic}',
        "transforms": "route",
        "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms.route.regex": ".*",
        "transforms.route.replacement": table,
    }
    name = worker.create(db.sink(topic.name, BY_KEY | CREATING | settings))
    wait_for_value(
        lambda: [entry["offset"] for entry in worker.offsets(name)], [{"kafka_offset": 4}]
    )
    assert db.rows(f'SELECT * FROM "my.schema".{quoted(table)}') == [keys[1] | row]
    assert db.run("SELECT count(*) FROM kept") == "0"


@pytest.mark.full
@pytest.mark.parametrize("name", ["shop.orders", "excluded"])
def test_a_table_is_named_after_its_topic(worker, client, db, name):
    topic = client.create_topic(name=name)
    client.append(topic, [record({"n": 1}, 1), record({"n": 2}, 1)])
    connector = worker.create(db.sink(name, BY_KEY | CREATING | {"table.name.format": None}))
    wait_for_value(lambda: db.table(name), [{"id": 1, "n": 2}])
    worker.delete(connector)
    client.delete_topic(topic)


@pytest.mark.full
def test_trouble_with_the_table_fails_the_task_whatever_is_tolerated(worker, client, topic, db):
    db.run("CREATE TABLE keyless (id int, n int); CREATE VIEW v AS SELECT * FROM keyless")
    client.append(topic, [record({"n": 1}, 1)])
    for table, settings, cause in [
        ("t", {}, 'table "t": it does not exist; create it, or set auto.create'),
        ("x" * 46 + "${topic}", CREATING, "takes 1 to 63 bytes in PostgreSQL, and this has 64"),
        ("nowhere.t", CREATING, 'schema "nowhere" does not exist'),
        ("pg_description", CREATING, "it is a system catalog"),
        ("v", {}, "not of a kind that table.types lists"),
        (
            "keyless",
            {"connection.options": "-c role=pg_monitor", "insert.mode": "insert"},
            "permission denied",
        ),
        ("keyless", {}, "no unique or exclusion constraint"),
    ]:
        settings = BY_KEY | tolerant(topic) | settings | {"table.name.format": table}
        assert cause in worker.wait_for_failure(worker.submit(db.sink(topic.name, settings)))
    assert dead_letters(client, topic, 0) == {}


@pytest.mark.full
def test_settings_that_cannot_work_are_refused(worker, db):
    for settings, cause in [
        ({"insert.mode": "upsert"}, "needs a pk.mode other than none"),
        ({"delete.enabled": "true", "pk.mode": "kafka"}, "needs pk.mode=record_key"),
        ({"pk.mode": "kafka", "pk.fields": "a,b"}, "the partition's and the offset's column"),
        ({"pk.mode": "record_key", "pk.fields": "a,a"}, "pk.fields has a twice"),
        ({"pk.mode": "record_key", "pk.fields": "a" * 64}, "1 to 63 bytes"),
        ({"table.name.format": "a..b"}, "expected TABLE or SCHEMA.TABLE"),
        ({"quote.sql.identifiers": "never"}, "Names are always quoted"),
    ]:
        config = {key: str(value) for key, value in db.sink("topic", settings).items()}
        reply = worker.call("PUT", connector_path("refused", "config"), config)
        assert (reply.status, cause in reply.json["message"]) == (400, True), reply.body


# Rows that are refused


def test_each_refused_row_goes_alone_to_the_dead_letter_topic(worker, client, topic, db):
    db.run(
        "CREATE TABLE t (id int PRIMARY KEY, name varchar(3) CHECK (name <> 'no'),"
        " parent int REFERENCES t DEFERRABLE INITIALLY DEFERRED);"
        "CREATE FUNCTION vet() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN RAISE 'unlucky' USING ERRCODE = 'U0013'; END $$;"
        "CREATE TRIGGER vet BEFORE INSERT ON t FOR EACH ROW WHEN (new.id = 13)"
        " EXECUTE FUNCTION vet()"
    )
    bad = {
        0: ({"id": "zero"}, "invalid input syntax for type integer"),
        3: ({"id": 2}, "duplicate key value"),
        4: ({"id": 4, "name": "long"}, "value too long"),
        7: ({"id": 7, "name": "no"}, "violates check constraint"),
        9: ({"id": 9, "name": "a\0b"}, "cannot hold the character U+0000"),
        10: ({"id": 10, "colour": "red"}, 'it has no column "colour"'),
        13: ({"id": 13}, "unlucky (SQLSTATE U0013)"),
        15: (None, "the record is a tombstone"),
        16: (5, "not a struct, a map or a string"),
        25: ({"id": 25, "parent": -1}, "violates foreign key constraint"),
        39: ({"name": "x"}, "violates not-null constraint"),
    }
    client.append(topic, [record(bad[i][0] if i in bad else {"id": i}) for i in range(40)])
    name = worker.create(db.sink(topic.name, SCHEMALESS | tolerant(topic)))
    wait_for_value(lambda: ids(db), [i for i in range(40) if i not in bad])
    causes = {offset: cause for offset, (_, cause) in bad.items()}
    assert_causes(dead_letters(client, topic, len(bad)), causes)
    wait_for_value(
        lambda: [entry["offset"] for entry in worker.offsets(name)], [{"kafka_offset": 40}]
    )


def test_a_record_that_no_table_could_hold_is_refused(worker, client, topic, db):
    bad = [
        (record({"x" * 64: 1}, 1), "takes 1 to 63 bytes in PostgreSQL, and this has 64"),
        (record({"é" * 32: 1}, 1), "this has 64"),
        (record({"": 1}, 1), "this has 0"),
        (record({"xmin": 1}, 1), "conflicts with a system column name"),
        (record({f"c{i}": 1 for i in range(1600)}, 1), "more fields than the 1600 columns"),
        (record({"n": 1}), "the record has no key"),
        (record({"n": 1}, {"other": 1}), 'the key has no field "id"'),
        (record({"n": 1}, {"id": None}), 'field "id" is null'),
    ]
    client.append(topic, [*(row[0] for row in bad), record({"n": 1}, 1)])
    worker.create(db.sink(topic.name, BY_KEY | CREATING | tolerant(topic)))
    wait_for_value(lambda: db.table("t"), [{"id": 1, "n": 1}])
    assert_causes(dead_letters(client, topic, len(bad)), dict(enumerate(row[1] for row in bad)))


@pytest.mark.full
def test_work_stays_in_proportion_when_many_rows_are_refused(worker, client, topic, db):
    db.run("CREATE TABLE t (id int CHECK (id % 5 <> 4), attempt serial)")
    client.append(topic, [record({"id": i}) for i in range(500)])
    worker.create(db.sink(topic.name, SCHEMALESS | tolerant(topic)))
    wait_for_value(lambda: ids(db), [i for i in range(500) if i % 5 != 4])
    assert set(dead_letters(client, topic, 100)) == set(range(4, 500, 5))
    assert db.values("SELECT max(attempt) FROM t")[0] < 1000


@pytest.mark.full
@pytest.mark.parametrize("trims", [False, True])
def test_with_no_tolerance_a_refusal_undoes_its_batch(worker, client, topic, db, trims):
    db.run("CREATE TABLE t (id int, name text CONSTRAINT short CHECK (length(name) < 5))")
    client.append(topic, map(record, [{"id": 1}, {"id": 2, "name": "private"}, {"id": 3}]))
    name = worker.submit(db.sink(topic.name, SCHEMALESS | {"trim.sensitive.log": trims}))
    trace = worker.wait_for_failure(name)
    assert ("23514" in trace, "short" in trace, "private" in trace) == (True, True, not trims)
    assert ids(db) == []
    db.run("ALTER TABLE t DROP CONSTRAINT short")
    worker.ok("POST", connector_path(name, "tasks", 0, "restart"))
    wait_for_value(lambda: ids(db), [1, 2, 3])


# Connections

# Its row 50 waits for the lock that a test holds.
GATED = (
    "CREATE FUNCTION gate(id int) RETURNS boolean LANGUAGE sql AS"
    " 'SELECT CASE WHEN id = 50 THEN pg_advisory_xact_lock(1)::text END IS DISTINCT FROM $$x$$';"
    "CREATE TABLE t (id int CHECK (gate(id)));"
)
HOLD_GATE = "DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'"
AT_GATE = "wait_event = 'advisory'"


def test_a_session_lost_in_a_batch_repeats_no_row(worker, client, topic, db):
    db.run(GATED)
    client.append(topic, [record({"id": i}) for i in range(100)])
    with db.transaction(HOLD_GATE):
        worker.create(db.sink(topic.name, SCHEMALESS | tolerant(topic) | {"batch.size": 20}))
        (pid,) = wait_until(lambda: db.sessions(AT_GATE), "the third batch")
        assert ids(db) == list(range(40))
        db.run(f"SELECT pg_terminate_backend({pid}, 60000)")
    wait_for_value(lambda: ids(db), list(range(100)))
    assert dead_letters(client, topic, 0) == {}


@pytest.mark.full
def test_a_stop_in_a_batch_commits_no_offset_past_it(worker, client, topic, db):
    db.run(GATED)
    client.append(topic, [record({"id": i}) for i in range(100)])
    with db.transaction(HOLD_GATE):
        name = worker.create(db.sink(topic.name, SCHEMALESS | tolerant(topic)))
        wait_until(lambda: db.sessions(AT_GATE), "the batch")
        worker.stop_connector(name)
        wait_for_value(db.sessions, [])
    worker.resume_connector(name)
    wait_for_value(lambda: ids(db), list(range(100)))


@pytest.mark.full
def test_it_rides_out_a_restart_of_the_server(worker, client, topic, db):
    db.run(PEOPLE)
    client.append(topic, [record({"id": 1})])
    name = worker.create(db.sink(topic.name, SCHEMALESS | {"max.retries": 10_000}))
    wait_until(lambda: worker.offsets(name), "a commit")
    with db.server.stopped():
        client.append(topic, [record({"id": 2})])
        assert "Still trying" in wait_for_trouble(worker, name)
        worker.pause_connector(name)
    worker.resume_connector(name)
    wait_for_value(lambda: ids(db), [1, 2])
    worker.wait_until_running(name)


@pytest.mark.full
def test_it_waits_for_a_read_only_server_to_take_writes(worker, client, topic, db):
    client.append(topic, [record({"id": 1})])
    db.run(f"ALTER DATABASE {quoted(db.name)} SET default_transaction_read_only = on")
    name = worker.create(db.sink(topic.name, SCHEMALESS | CREATING | {"max.retries": 10_000}))
    assert "read-only transaction" in wait_for_trouble(worker, name)
    db.run(f"BEGIN READ WRITE; ALTER DATABASE {quoted(db.name)} RESET ALL; COMMIT")
    wait_for_value(lambda: ids(db), [1])


@pytest.mark.full
def test_its_session_commits_durably_and_in_the_urls_schema(worker, client, topic, db):
    db.run(
        f"ALTER DATABASE {quoted(db.name)} SET synchronous_commit = off; CREATE SCHEMA shop;"
        "CREATE TABLE shop.t (id int, mode text DEFAULT current_setting('synchronous_commit'))"
    )
    client.append(topic, [record({"id": 1})])
    url = f"jdbc:{db.url}?currentSchema=shop"
    worker.create(db.sink(topic.name, SCHEMALESS | {"connection.url": url}))
    wait_for_value(lambda: db.values("SELECT mode FROM shop.t"), ["local"])


@pytest.mark.full
def test_retries_end_at_their_limit_and_reject_nothing(worker, client, topic, db):
    db.run(PEOPLE)
    name = worker.create(db.sink(topic.name, SCHEMALESS | tolerant(topic) | {"max.retries": 1}))
    with db.server.stopped():
        client.append(topic, [record({"id": 1})])
        assert "gave up at max.retries=1: cannot connect" in worker.wait_for_failure(name)
    assert dead_letters(client, topic, 0) == {}


@pytest.mark.full
def test_a_batch_larger_than_the_sockets_buffers_does_not_deadlock(worker, client, topic, db):
    db.run(
        PEOPLE + "CREATE FUNCTION talk() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN RAISE NOTICE '%', new.name; RETURN new; END $$;"
        "CREATE TRIGGER talk BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION talk()"
    )
    rows = [record({"id": i, "name": "x" * 100_000}) for i in range(400)]
    for start in range(0, 400, 100):
        client.append(topic, rows[start : start + 100], encoding="zstd")
    worker.create(db.sink(topic.name, SCHEMALESS))
    wait_for_value(lambda: db.values("SELECT sum(length(name)) FROM t"), [40_000_000])


@pytest.mark.full
def test_kill_9_of_the_worker_loses_no_row(broker, client, new_worker, topic, db):
    db.run(GATED.replace("id int CHECK", "id int PRIMARY KEY CHECK"))
    client.append(topic, [record({}, i) for i in range(-1000, 1000)])
    worker = new_worker(broker.address, {"consumer.session.timeout.ms": 1000}, group=db.name)
    worker.settings["consumer.heartbeat.interval.ms"] = 100
    worker.start()
    with db.transaction(HOLD_GATE):
        worker.create(db.sink(topic.name, BY_KEY | {"batch.size": 100}))
        wait_until(lambda: db.sessions(AT_GATE), "the middle of a batch")
        worker.kill()
        wait_for_value(db.sessions, [])
    assert ids(db) == list(range(-1000, 0))
    worker.start()
    wait_for_value(lambda: ids(db), list(range(-1000, 1000)))


# Both together


def test_a_table_goes_through_a_topic_into_another_unchanged(worker, server, db):
    definition = (
        "CREATE TABLE t (id bigint PRIMARY KEY, at timestamptz NOT NULL, local timestamp, day date,"
        " noon time(3), price numeric(20,4), exact numeric, real float4, double float8, yes bool,"
        " name text, blob bytea, u uuid, doc jsonb, span interval, tags text[], times timestamp[]);"
    )
    db.run(
        definition + "INSERT INTO t SELECT i, '2020-01-01Z'::timestamptz + i / 7 * interval '1 us',"
        " '1900-01-01'::timestamp + i * interval '100 days 1 us', date '2000-01-01' - i * 3000,"
        " '12:00:00.123', i * -1234.5678, 1.0 / i, 1.0 / i, pi() * 10 ^ (i - 150), i % 2 = 0,"
        " repeat('\"é\\', i % 4), sha256(i::text::bytea), md5(i::text)::uuid,"
        " jsonb_build_object('i', i), i * interval '1 month -1 second',"
        " ARRAY[i::text, NULL, 'a \"b\"'], ARRAY['2020-06-01 12:00:00.000001'::timestamp]"
        " FROM generate_series(1, 300) i;"
        "INSERT INTO t (id, at, local, day, exact) VALUES"
        " (0, '-infinity', 'infinity', '-infinity', 'NaN')"
    )
    copy = server.create_database()
    copy.run(definition)
    zone = {"db.timezone": "Europe/Amsterdam"}
    granularity = {"timestamp.granularity": "micros_iso_datetime_string"}
    worker.create(db.source("timestamp+incrementing", zone | granularity))
    settings = {"insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id"}
    worker.create(copy.sink(db.prefix + "t", zone | settings))
    everything = "SELECT t FROM t ORDER BY id"
    wait_for_value(lambda: copy.run(everything), db.run(everything))
    db.run("UPDATE t SET name = 'changed', at = now() WHERE id % 50 = 0")
    wait_for_value(lambda: copy.run(everything), db.run(everything))
