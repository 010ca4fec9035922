"""The PostgreSQL source, against a real server."""

import base64
import datetime
import json
import socket
import urllib.parse

import pytest

from harness import processes
from harness.connect import connector_path, states
from harness.node import Port
from harness.postgresql import (
    PASSWORD,
    SOURCE,
    USER,
    Server,
    TlsProxy,
    messages_in,
    quoted,
    wait_for_trouble,
)
from harness.wait import now_ms, wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("Kafka has no PostgreSQL connector")

EVENTS = "CREATE TABLE t (id bigserial PRIMARY KEY, at timestamptz NOT NULL DEFAULT now());"
INT64_MAX, INT32_MAX = 2**63 - 1, 2**31 - 1


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server.start()


@pytest.fixture
def db(server):
    return server.create_database()


@pytest.fixture
def read(client, db):
    """read(table) gives the rows in its topic, and read(table, field) that field of each."""

    def read(table="t", field=None):
        rows = [message["payload"] for message in messages_in(client, db.prefix + table)]
        return [row[field] for row in rows] if field else rows

    return read


@pytest.fixture
def ids(read):
    return lambda table="t": read(table, "id")


def tables_of(worker, name):
    return [config["tables"].split(",") for config in worker.task_configs(name)]


def offsets_of(worker, name):
    return [entry["offset"] for entry in worker.offsets(name)]


def restart(worker, name):
    worker.stop_connector(name)
    worker.resume_connector(name)


def epoch_ms(text):
    return round(datetime.datetime.fromisoformat(text).timestamp() * 1000)


def decimal(unscaled, size):
    return base64.b64encode(unscaled.to_bytes(size, "big", signed=True)).decode()


# Modes and offsets


def test_incrementing_mode_reads_each_row_once_across_a_restart(worker, db, ids):
    db.run(EVENTS + "INSERT INTO t (id) VALUES (2), (-5), (0)")
    name = worker.create(db.source("incrementing", {"incrementing.column.name": None}))
    wait_for_value(ids, [-5, 0, 2])
    partition = {"protocol": "1", "table": "public.t"}
    wait_for_value(
        lambda: worker.offsets(name), [{"partition": partition, "offset": {"incrementing": 2}}]
    )
    restart(worker, name)
    db.run("INSERT INTO t (id) VALUES (3)")
    wait_for_value(ids, [-5, 0, 2, 3])


def test_bulk_mode_reads_the_whole_table_at_every_poll(worker, db, ids):
    db.run(EVENTS + "INSERT INTO t (id) VALUES (1), (2)")
    name = worker.create(db.source("bulk", {"poll.interval.ms": 20}))
    wait_for_value(lambda: ids()[:6], [1, 2] * 3)
    assert worker.offsets(name) == []


@pytest.mark.parametrize("mode", ["timestamp", "timestamp+incrementing"])
def test_rows_a_microsecond_apart_are_told_apart_across_a_restart(worker, db, ids, mode):
    db.run(EVENTS + "INSERT INTO t VALUES (9, '1969-12-31 23:59:59.000501Z')")
    name = worker.create(db.source(mode))
    offset = {"timestamp": -1000, "timestamp_nanos": 501_000}
    offset |= {"incrementing": 9} if "+" in mode else {}
    wait_for_value(lambda: offsets_of(worker, name), [offset])
    restart(worker, name)
    db.run("INSERT INTO t VALUES (1, '1969-12-31 23:59:59.000502Z')")
    wait_for_value(ids, [9, 1])
    db.run("UPDATE t SET at = now() WHERE id = 9")
    wait_for_value(ids, [9, 1, 9])


@pytest.mark.full
def test_a_later_id_with_the_same_timestamp_is_read(worker, db, ids):
    db.run(EVENTS + "INSERT INTO t VALUES (1, '2020-01-01Z'), (2, '2020-01-01Z')")
    worker.create(db.source("timestamp+incrementing", {"batch.max.rows": 1}))
    wait_for_value(ids, [1, 2])
    db.run("INSERT INTO t VALUES (3, '2020-01-01Z')")
    wait_for_value(ids, [1, 2, 3])


def test_a_pass_that_ends_among_rows_of_one_timestamp_goes_back_to_the_first(worker, db, ids):
    db.run(
        "CREATE TABLE t (id int, at timestamptz NOT NULL, n numeric(3));"
        "INSERT INTO t VALUES (1, '2020-01-01Z', 0);"
        "INSERT INTO t SELECT i, '2020-01-02Z', 0 FROM generate_series(2, 6) i;"
        "INSERT INTO t VALUES (7, '2020-01-02Z', 'NaN'), (8, '2020-01-02Z', 0)"
    )
    name = worker.submit(db.source("timestamp", {"batch.max.rows": 2}))
    assert 'table public.t: column "n": NaN has no value as a Decimal' in worker.wait_for_failure(
        name
    )
    first = {"timestamp": epoch_ms("2020-01-01T00:00Z"), "timestamp_nanos": 0}
    wait_for_value(lambda: offsets_of(worker, name), [first])
    db.run("UPDATE t SET n = 0 WHERE id = 7")
    worker.ok("POST", connector_path(name, "tasks", 0, "restart"))
    wait_for_value(lambda: set(ids()), set(range(1, 9)))
    assert ids().count(1) == 1


@pytest.mark.full
def test_the_delay_waits_for_a_transaction_that_commits_late(worker, db, ids):
    db.run(EVENTS)
    hour = {"timestamp.delay.interval.ms": 3_600_000}
    name = worker.create(db.source("timestamp+incrementing", hour))
    with db.transaction("INSERT INTO t (id) VALUES (2)"):
        db.run("INSERT INTO t VALUES (3, now()), (1, now() - interval '61 minutes')")
        wait_for_value(ids, [1])
    worker.reconfigure(name, db.source("timestamp+incrementing"))  # As if the hour had passed.
    wait_for_value(ids, [1, 2, 3])


@pytest.mark.full
def test_a_column_that_rounds_to_seconds_loses_no_row(worker, db, ids):
    db.run("CREATE TABLE t (id serial, at timestamptz(0) NOT NULL DEFAULT now())")
    worker.create(db.source("timestamp"))
    db.run("INSERT INTO t DEFAULT VALUES; SELECT pg_sleep(0.05);" * 25)
    wait_for_value(lambda: sorted(ids()), list(range(1, 26)))


@pytest.mark.full
def test_timestamp_initial_skips_older_rows(worker, db, ids):
    db.run(EVENTS + "INSERT INTO t VALUES (1, '2019-12-31Z'), (2, '2020-01-02Z')")
    worker.create(db.source("timestamp", {"timestamp.initial": epoch_ms("2020-01-01T00:00Z")}))
    wait_for_value(ids, [2])


@pytest.mark.full
def test_a_start_from_now_is_remembered_before_any_row_is_read(worker, db, ids):
    db.run(EVENTS + "INSERT INTO t (id) VALUES (1)")
    name = worker.create(db.source("timestamp", {"timestamp.initial": -1}))
    wait_until(lambda: worker.offsets(name), "an offset")
    worker.stop_connector(name)
    db.run("INSERT INTO t (id) VALUES (2)")
    worker.resume_connector(name)
    wait_for_value(ids, [2])


@pytest.mark.full
def test_an_operator_can_move_the_offset_but_not_to_nonsense(worker, db, ids):
    db.run(EVENTS + "INSERT INTO t (id) VALUES (1), (2), (3)")
    name = worker.submit(db.source("incrementing"), initial_state="STOPPED")
    worker.wait_for_states(name, "STOPPED", [])

    def patch(partition, offset):
        body = {"offsets": [{"partition": partition, "offset": offset}]}
        return worker.call("PATCH", connector_path(name, "offsets"), body)

    table = {"protocol": "1", "table": "public.t"}
    assert "expected an offset" in patch(table, {"incrementing": "2"}).json["message"]
    assert "expected the partition" in patch({"table": "t"}, {"incrementing": 2}).json["message"]
    assert patch(table, {"incrementing": 2}).status == 200
    worker.resume_connector(name)
    wait_for_value(ids, [3])


# Nulls and zones


@pytest.mark.full
def test_a_null_falls_back_on_the_next_timestamp_column(worker, db, ids):
    db.run(
        "CREATE TABLE t (id int, changed timestamptz, made timestamp NOT NULL);"
        "INSERT INTO t VALUES (1, '2020-03-01Z', '2020-01-01'), (2, NULL, '2020-02-01')"
    )
    worker.create(db.source("timestamp", {"timestamp.column.name": "changed, made"}))
    wait_for_value(ids, [2, 1])


@pytest.mark.full
@pytest.mark.parametrize("mode", ["incrementing", "timestamp"])
def test_a_nullable_column_is_refused_unless_its_nulls_may_be_skipped(worker, db, ids, mode):
    db.run("CREATE TABLE t (id int, at timestamp); INSERT INTO t VALUES (NULL, NULL), (1, now())")
    name = worker.submit(db.source(mode))
    assert "may be null, and such a row would never be read" in worker.wait_for_failure(name)
    worker.reconfigure(name, db.source(mode, {"validate.non.null": "false"}))
    wait_for_value(ids, [1])
    db.run("INSERT INTO t VALUES (2, now())")
    wait_for_value(ids, [1, 2])


@pytest.mark.full
@pytest.mark.parametrize(
    ("zone", "offset"), [("UTC", "Z"), ("America/New_York", "-04:00"), ("GMT+2", "+02:00")]
)
def test_db_timezone_is_the_zone_of_a_timestamp_that_has_none(worker, db, read, zone, offset):
    db.run(
        "CREATE TABLE t (at timestamp NOT NULL, instant timestamptz, day date);"
        "INSERT INTO t VALUES ('2020-06-01 12:00', '2020-06-01 12:00Z', '1970-01-02')"
    )
    worker.create(db.source("timestamp", {"db.timezone": zone}))
    at, instant = epoch_ms(f"2020-06-01T12:00{offset}"), epoch_ms("2020-06-01T12:00Z")
    wait_for_value(read, [{"at": at, "instant": instant, "day": 1}])


@pytest.mark.full
def test_a_restart_in_the_hour_that_clocks_skip_loses_no_row(worker, db, ids):
    db.run("CREATE TABLE t (id int, at timestamp NOT NULL)")
    db.run("INSERT INTO t VALUES (1, '2021-03-14 02:30')")
    name = worker.create(db.source("timestamp", {"db.timezone": "America/New_York"}))
    wait_until(lambda: worker.offsets(name), "an offset")
    worker.stop_connector(name)
    db.run("INSERT INTO t VALUES (2, '2021-03-14 02:45'), (3, '2021-03-14 03:10')")
    worker.resume_connector(name)
    wait_for_value(ids, [1, 2, 3])


@pytest.mark.full
def test_rows_of_the_hour_that_clocks_repeat_wait_for_its_second_time(worker, db, ids):
    def as_of(instant):
        delay_ms = now_ms() - epoch_ms(instant)
        settings = {"db.timezone": "America/New_York", "timestamp.delay.interval.ms": delay_ms}
        return db.source("timestamp", settings)

    db.run("CREATE TABLE t (id int, at timestamp NOT NULL)")
    db.run("INSERT INTO t VALUES (1, '2021-11-07 00:20'), (2, '2021-11-07 01:20')")
    name = worker.create(as_of("2021-11-07T01:30-04:00"))
    wait_for_value(ids, [1])
    db.run("INSERT INTO t VALUES (3, '2021-11-07 01:10')")
    worker.reconfigure(name, as_of("2021-11-07T01:30-05:00"))
    wait_for_value(ids, [1, 3, 2])


# Types

LOGICAL = "org.apache.kafka.connect.data."
TYPES = [
    ("boolean", "true", "boolean", True),
    ("smallint", "-32768", "int16", -32768),
    ("integer", "7", "int32", 7),
    ("bigint", "9223372036854775807", "int64", INT64_MAX),
    ("real", "0.1", "float", 0.1),
    ("double precision", "0.30000000000000004", "double", 0.30000000000000004),
    ("double precision", "NaN", "double", "NaN"),
    ("double precision", "-Infinity", "double", "-Infinity"),
    ("numeric(30,2)", "-12345678901234567890.1", "Decimal", decimal(-1234567890123456789010, 9)),
    ("price", "1.5", "Decimal", decimal(150, 2)),
    ("numeric", "1.500", "string", "1.500"),
    ("numeric", "NaN", "string", "NaN"),
    ("text", 'é"\\\n😀', "string", 'é"\\\n😀'),
    ("text", "", "string", ""),
    ("bytea", "\\x00ff5c", "bytes", "AP9c"),
    ("bytea", "", "bytes", ""),
    (
        "uuid",
        "00000000-0000-0000-0000-00000000000A",
        "string",
        "00000000-0000-0000-0000-00000000000a",
    ),
    ("jsonb", '{"a":[1]}', "string", '{"a": [1]}'),
    ("mood", "glad", "string", "glad"),
    ("interval", "1 day 2 hours", "string", "P1DT2H"),
    ("date", "1969-12-31", "Date", -1),
    ("date", "0001-12-31 BC", "Date", -719163),
    ("date", "infinity", "Date", INT32_MAX),
    ("time", "23:59:59.9999", "Time", 86_399_999),
    ("timetz", "12:00+02", "string", "12:00:00+02"),
    ("timestamp", "1969-12-31 23:59:59.9995", "Timestamp", -1),
    ("timestamptz", "1970-01-01 02:00:01+02", "Timestamp", 1000),
    ("timestamptz", "-infinity", "Timestamp", -INT64_MAX - 1),
    ("integer[]", "[0:2]={1,NULL,3}", "array", [1, None, 3]),
    ("text[]", '{"a,b","NULL","\\"",""}', "array", ["a,b", "NULL", '"', ""]),
    ("timestamp[]", '{"1970-01-01 00:00:01"}', "array", [1000]),
    ("bytea[]", "{}", "array", []),
    ("integer[][]", "{{1},{2}}", "string", "{{1},{2}}"),
]


def test_types_become_connects(worker, client, db, read):
    columns = ", ".join(f"c{i} {row[0]}" for i, row in enumerate(TYPES))
    values = ", ".join(f"'{row[1]}'" for row in TYPES)
    db.run(
        "CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price AS numeric(5,2);"
        f"CREATE TABLE t (id serial, {columns}); INSERT INTO t VALUES (1, {values});"
        "INSERT INTO t VALUES (2)"
    )
    worker.create(db.source("incrementing"))
    wait_until(lambda: len(read()) == 2, "both rows")
    full, empty = read()
    assert list(full.values())[1:] == [row[3] for row in TYPES]
    assert list(empty.values())[1:] == [None] * len(TYPES)
    schema = messages_in(client, db.prefix + "t")[0]["schema"]
    key, *fields = schema["fields"]
    assert (schema["name"], key) == ("t", {"field": "id", "type": "int32", "optional": False})
    kinds = [field.get("name", field["type"]).removeprefix(LOGICAL) for field in fields]
    assert kinds == [row[2] for row in TYPES]
    assert fields[9]["parameters"] == {"scale": "2", "connect.decimal.precision": "5"}


@pytest.mark.full
def test_settings_choose_other_forms_for_numerics_and_timestamps(worker, db, read):
    db.run(
        "CREATE TABLE t (whole numeric(9), part numeric(4,2), at timestamp);"
        "INSERT INTO t VALUES (123456789, 1.25, '1970-01-01 00:00:01.000002')"
    )
    settings = {"numeric.mapping": "best_fit", "timestamp.granularity": "micros_long"}
    worker.create(db.source("bulk", settings))
    wait_for_value(read, [{"whole": 123456789, "part": 1.25, "at": 1_000_002}])


def test_it_follows_columns_that_come_and_go(worker, db, read):
    db.run("CREATE TABLE t (id serial, old text); INSERT INTO t VALUES (1, 'a')")
    worker.create(db.source("incrementing"))
    wait_until(read, "a row")
    db.run("ALTER TABLE t DROP old, ADD new int; INSERT INTO t VALUES (2, 5)")
    wait_for_value(read, [{"id": 1, "old": "a"}, {"id": 2, "new": 5}])


# Tables and queries


@pytest.mark.full
def test_settings_choose_the_tables(worker, db):
    db.run(
        "CREATE SCHEMA shop; CREATE TABLE a (); CREATE TABLE ab (); CREATE TABLE shop.c ();"
        'CREATE TABLE "Odd.Name" (); CREATE VIEW v AS SELECT 1;'
        "CREATE TABLE p (n int) PARTITION BY LIST (n); CREATE TABLE p1 PARTITION OF p DEFAULT"
    )
    odd = "public.Odd%2EName"
    for settings, expected in [
        ({}, [odd, "public.a", "public.ab", "public.p", "shop.c"]),
        (
            {"table.whitelist": 'a, shop.c, "Odd.Name", p1'},
            [odd, "public.a", "public.p1", "shop.c"],
        ),
        ({"table.blacklist": f"public.a, {db.name}.public.p, {odd}"}, ["public.ab", "shop.c"]),
        ({"table.include.list": r"public\.a.*", "table.exclude.list": ".*b"}, ["public.a"]),
        ({"schema.pattern": "sh%"}, ["shop.c"]),
        ({"table.types": "view"}, ["public.v"]),
    ]:
        name = worker.create(db.source("bulk", settings))
        assert tables_of(worker, name) == [expected], settings
        worker.delete(name)


@pytest.mark.full
@pytest.mark.parametrize(
    ("grouping", "expected"),
    [(None, ["abc", "de"]), ("round-robin", ["ace", "bd"]), ("weighted", ["b", "acde"])],
)
def test_tables_are_grouped_among_tasks(worker, db, ids, grouping, expected):
    for table in "acde":
        db.run(f"CREATE TABLE {table} (id serial); INSERT INTO {table} VALUES (1)")
    db.run(
        "CREATE TABLE b (id serial) PARTITION BY LIST (id); CREATE TABLE b1 PARTITION OF b DEFAULT;"
        "INSERT INTO b SELECT 1 FROM generate_series(1, 2000)"
    )
    settings = {"tasks.max": 2, "task.grouping": grouping}
    name = worker.create(db.source("incrementing", settings), tasks=2)
    assert tables_of(worker, name) == [[f"public.{table}" for table in task] for task in expected]
    wait_for_value(lambda: [len(ids(table)) for table in "abcde"], [1, 2000, 1, 1, 1])


@pytest.mark.full
def test_a_table_that_grows_restarts_no_task(worker, db, ids):
    db.run("CREATE TABLE a (id serial); CREATE TABLE b (id serial); INSERT INTO a VALUES (1)")
    settings = {"tasks.max": 2, "task.grouping": "weighted"}
    name = worker.create(db.source("incrementing", settings), tasks=2)
    wait_until(lambda: len(db.sessions()) == 3, "the connector and both tasks to connect")
    sessions = set(db.sessions())
    db.run("INSERT INTO b SELECT generate_series(1, 2000)")
    for _ in range(2):
        looked = f"query LIKE '%relispartition%' AND query_start > '{db.run('SELECT now()')}'"
        wait_until(lambda looked=looked: db.sessions(looked), "another look for tables")
    wait_until(lambda: len(ids("b")) == 2000, "its rows")
    assert (tables_of(worker, name), set(db.sessions())) == ([["public.a"], ["public.b"]], sessions)


def test_tables_may_come_and_go(worker, db, ids):
    name = worker.create(db.source("incrementing", {"table.whitelist": "a,b"}), tasks=0)
    wait_until(lambda: "names b, but no such table" in worker.log(), "a warning")
    db.run("CREATE TABLE a (id serial); CREATE TABLE b (id serial); INSERT INTO b VALUES (1)")
    wait_for_value(lambda: ids("b"), [1])
    db.run("DROP TABLE a; INSERT INTO b VALUES (2)")
    wait_for_value(lambda: tables_of(worker, name), [["public.b"]])
    wait_for_value(lambda: ids("b"), [1, 2])
    worker.wait_until_running(name)


@pytest.mark.full
def test_a_dropped_table_does_not_hold_up_the_others(worker, db, ids):
    db.run("CREATE TABLE a (id serial); CREATE TABLE b (id serial)")
    name = worker.create(db.source("incrementing", {"table.poll.interval.ms": 3_600_000}))
    db.run("DROP TABLE a")
    wait_until(lambda: 'relation "public.a" does not exist' in worker.log(), "a warning")
    db.run("INSERT INTO b VALUES (1)")
    wait_for_value(lambda: ids("b"), [1])
    assert states(worker.status(name)) == ["RUNNING", "RUNNING"]


@pytest.mark.full
def test_each_table_may_have_its_own_columns(worker, db, read):
    db.run(
        "CREATE TABLE a (x int NOT NULL, y timestamp, z timestamp NOT NULL);"
        "CREATE TABLE b (n int NOT NULL, m timestamp NOT NULL);"
        "INSERT INTO a VALUES (1, NULL, '2020-01-01'); INSERT INTO b VALUES (2, '2020-01-01')"
    )
    settings = {
        "incrementing.column.name": None,
        "timestamp.column.name": None,
        "incrementing.column.mapping": r"public\.a:x, .*b:n",
        "timestamp.columns.mapping": r"public\.a:[y|z], .*b:[m]",
    }
    worker.create(db.source("timestamp+incrementing", settings))
    wait_for_value(lambda: (read("a", "x"), read("b", "n")), ([1], [2]))


def test_hostile_names_are_only_names(worker, db, read):
    schema, table = "s, $1", 'x"; DROP TABLE t; -- ${env:HOME} é'
    column, longest = "i'd\" %s\\", "c" * 63
    db.run(
        f"CREATE SCHEMA {quoted(schema)}; CREATE TABLE {quoted(schema)}.{quoted(table)}"
        f" ({quoted(column)} serial, {longest} text DEFAULT '''); --', t int DEFAULT 1);"
        f"INSERT INTO {quoted(schema)}.{quoted(table)} DEFAULT VALUES"
    )
    worker.create(db.source("incrementing", {"incrementing.column.name": column}))
    topic = "x___DROP_TABLE_t__--___env_HOME__c3a9"
    wait_for_value(lambda: read(topic), [{column: 1, longest: "'); --", "t": 1}])


def test_a_query_may_have_its_own_where_and_end_in_a_comment(worker, db, read):
    db.run(
        EVENTS + "CREATE TABLE u (id int, name text); INSERT INTO t (id) VALUES (1), (2), (3);"
        "INSERT INTO u VALUES (1, 'a'), (4, 'd')"
    )
    query = "SELECT id, name FROM t LEFT JOIN u USING (id) WHERE id <> 2 -- all but one;"
    settings = {"query": query, "topic.prefix": db.prefix + "t", "tasks.max": 3}
    settings["transaction.isolation.mode"] = "REPEATABLE_READ"
    name = worker.create(db.source("incrementing", settings))
    wait_for_value(lambda: read(field="name"), ["a", None])
    db.run("INSERT INTO t (id) VALUES (4)")
    wait_for_value(lambda: read(field="name"), ["a", None, "d"])
    offset = {"partition": {"query": "query"}, "offset": {"incrementing": 4}}
    wait_for_value(lambda: worker.offsets(name), [offset])


@pytest.mark.full
def test_what_cannot_work_fails_with_its_cause(worker, db):
    db.run(
        "CREATE TABLE t (id text NOT NULL, at date NOT NULL); CREATE SCHEMA other;"
        "CREATE TABLE other.t (); CREATE TABLE m AS SELECT '{{1}}'::int[] AS matrix"
    )
    t = {"table.whitelist": "public.t"}
    for mode, settings, cause in [
        ("bulk", {}, "the tables other.t and public.t would share the topic"),
        ("incrementing", t, 'the incrementing column "id" is not an integer'),
        ("incrementing", t | {"incrementing.column.name": "ID"}, 'it has no column "ID"'),
        ("incrementing", t | {"incrementing.column.name": ""}, "no serial or identity column"),
        ("timestamp", t, 'the column "at" is not a timestamp'),
        ("bulk", t | {"db.timezone": "Mars/Olympus"}, '"TimeZone": "Mars/Olympus"'),
        ("bulk", {"table.whitelist": "m"}, 'column "matrix": the array has more dimensions'),
        ("bulk", {"query": "SELECT 1 AS a, 2 AS a"}, 'two columns named "a"'),
        ("bulk", {"query": "SELECT * FROM gone"}, 'the query: relation "gone" does not exist'),
    ]:
        assert cause in worker.wait_for_failure(worker.submit(db.source(mode, settings)))


@pytest.mark.full
def test_settings_that_cannot_work_are_refused(worker, db):
    for settings, cause in [
        ({"mode": None}, 'Missing required configuration "mode"'),
        ({"mode": "timestamp", "timestamp.column.name": ""}, "needs timestamp.column.name"),
        ({"query": "SELECT 1", "table.whitelist": "t"}, "set query or table.whitelist"),
        ({"query": "SELECT 1", "topic.prefix": ""}, "a query needs topic.prefix"),
        ({"query.suffix": "LIMIT 10"}, "could lose rows"),
        ({"table.whitelist": '"open'}, "expected TABLE or SCHEMA.TABLE"),
        ({"tables": "public.t"}, "choose them with table.whitelist"),
        ({"table.types": "INDEX"}, "expected one or more of TABLE"),
        ({"topic.prefix": "a b"}, "only ASCII letters"),
        ({"connection.socketFactory": "com.example.Factory"}, "no equivalent in libpq"),
    ]:
        config = {key: str(value) for key, value in db.source("bulk", settings).items() if value}
        reply = worker.call("PUT", connector_path("refused", "config"), config)
        assert (reply.status, cause in reply.json["message"]) == (400, True), reply.body


# Connections


@pytest.mark.full
@pytest.mark.parametrize(
    "url",
    [
        "postgresql://{user}:{password}@{address}/{name}?sslmode=disable",
        "jdbc:postgresql://{dead},{address}/{name}?user={user}&password={password}&ssl=false",
    ],
)
def test_either_kind_of_url_may_carry_the_credentials(worker, db, ids, url):
    db.run(EVENTS + "INSERT INTO t (id) VALUES (1)")
    dead, password = Port(), urllib.parse.quote(PASSWORD, safe="")
    url = url.format(
        user=USER, password=password, address=db.server.address, dead=dead.address, name=db.name
    )
    settings = {"connection.url": url, "connection.user": None, "connection.password": None}
    worker.create(db.source("bulk", settings))
    wait_for_value(ids, [1])
    dead.release()


def test_no_password_reaches_an_error_a_status_or_the_log(worker, db):
    address, dead = db.server.address, Port()
    said = []
    for settings, cause in [
        ({"connection.password": "hunter2"}, "password authentication failed"),
        ({"connection.url": f"postgresql://u:hunter2@{dead.address}/d"}, "connection.attempts=3"),
        ({"connection.url": f"postgresql://u:hunter2@{address}/none"}, '"none" does not exist'),
        ({"connection.url": f"jdbc:postgresql://{address}/d?ssl=true"}, "does not support SSL"),
    ]:
        said.append(worker.wait_for_failure(worker.submit(db.source("bulk", settings))))
        assert cause in said[-1]
    for url in [
        f"postgresql://u:hunter2%zz@{address}/d",
        f"postgresql://u:hunter2/x@{address}/d",
        f"postgresql://u:x@hunter2@{address}/d",
        f"jdbc:postgresql://u:hunter2@{address}/d",
        f"jdbc:postgresql://{address}/d?password=x&hunter2",
        f"jdbc:mysql://{address}/d?password=hunter2",
    ]:
        config = {"connector.class": SOURCE, "name": "n", "mode": "bulk", "connection.url": url}
        checked = worker.ok("PUT", f"/connector-plugins/{SOURCE}/config/validate", config)
        assert checked["error_count"] == 1
        said.append(json.dumps(checked))
    dead.release()
    assert [text for text in [*said, worker.log()] if "hunter2" in text or PASSWORD in text] == []


@pytest.mark.full
def test_tls_verifies_the_server_and_reads_records_of_any_size(worker, db, tmp_path, read):
    # The second record is larger than the room that the first leaves in libpq's buffer.
    db.run("CREATE TABLE t AS SELECT repeat('x', 9000) FROM generate_series(1, 3)")
    with TlsProxy(db.server, tmp_path) as proxy:
        url = f"jdbc:postgresql://{proxy.address}/{db.name}?ssl=true"
        trust = {"connection.sslrootcert": proxy.certificate, "connection.attempts": 1}
        worker.create(db.source("bulk", trust | {"connection.url": url}))
        wait_for_value(lambda: len(read()), 3)
        url = f"postgresql://other.invalid:{proxy.address.split(':')[1]}/d?hostaddr=127.0.0.1"
        name = worker.submit(
            db.source("bulk", trust | {"connection.url": url, "connection.ssl": True})
        )
        assert 'does not match host name "other.invalid"' in worker.wait_for_failure(name)


@pytest.mark.full
def test_a_server_that_never_answers_times_out(worker, db):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/d?connect_timeout=1"
        name = worker.submit(db.source("bulk", {"connection.url": url, "connection.attempts": 1}))
        assert "within connect_timeout" in worker.wait_for_failure(name)


@pytest.mark.full
def test_a_worker_without_libpq_says_so(broker, new_worker, tmp_path, db):
    (tmp_path / "libpq.so.5").write_text("not a library")
    worker = new_worker(broker.address).start(env={"LD_LIBRARY_PATH": str(tmp_path)})
    config = {key: str(value) for key, value in db.source("bulk").items()}
    reply = worker.call("PUT", connector_path("source", "config"), config)
    assert reply.status == 400
    assert "need libpq 14 or later" in reply.json["message"]


@pytest.mark.full
@pytest.mark.parametrize("crash", [False, True])
def test_it_rides_out_a_restart_of_the_server(worker, db, ids, crash):
    db.run(EVENTS + "INSERT INTO t (id) VALUES (1)")
    name = worker.create(db.source("incrementing"))
    wait_for_value(ids, [1])
    with db.server.stopped(crash=crash):
        assert "Still trying" in wait_for_trouble(worker, name)
    db.run("INSERT INTO t (id) VALUES (2); CREATE TABLE u (id serial); INSERT INTO u VALUES (1)")
    wait_for_value(lambda: (ids(), ids("u")), ([1, 2], [1]))
    worker.wait_until_running(name)


@pytest.mark.full
def test_retries_end_at_their_limit(worker, db):
    db.run(EVENTS)
    url = db.url + "?options=-c%20lock_timeout%3D10"
    with db.transaction("LOCK t"):
        name = worker.submit(db.source("bulk", {"connection.url": url, "query.retry.attempts": 2}))
        trace = worker.wait_for_failure(name)
    assert "gave up at query.retry.attempts=2: table public.t: canceling statement" in trace


@pytest.mark.full
def test_a_stop_ends_a_long_query_on_both_sides(worker, db):
    name = worker.create(db.source("bulk", {"query": "SELECT pg_sleep(3600)::text AS never"}))
    wait_until(lambda: db.sessions("wait_event = 'PgSleep'"), "the query to run")
    worker.pause_connector(name)
    worker.stop_connector(name)
    wait_for_value(db.sessions, [])


@pytest.mark.full
def test_a_connection_cut_in_the_middle_of_a_pass_loses_no_row(worker, client, db, ids):
    db.run(
        "CREATE TABLE t AS SELECT id, '2020-01-01Z'::timestamptz + id / 700 * interval '1 us'"
        " AS at, repeat('x', 1000) FROM generate_series(1, 40000) id;"
        "ALTER TABLE t ALTER at SET NOT NULL"
    )
    topic = client.create_topic(name=db.prefix + "t")
    name = worker.create(db.source("timestamp", {"batch.max.rows": 100}))
    wait_until(lambda: client.end_offset(topic), "a row")
    worker.pause_connector(name)
    (pid,) = wait_until(lambda: db.sessions("wait_event = 'ClientWrite'"), "the server to wait")
    db.run(f"SELECT pg_terminate_backend({pid})")
    worker.resume_connector(name)
    last = {"timestamp": epoch_ms("2020-01-01T00:00Z"), "timestamp_nanos": 40000 // 700 * 1000}
    wait_for_value(lambda: offsets_of(worker, name), [last])
    found = ids()
    assert set(found) == set(range(1, 40001))
    assert len(found) <= 40000 + 700


@pytest.mark.full
@pytest.mark.parametrize("mode", ["incrementing", "timestamp", "timestamp+incrementing"])
def test_kill_9_of_the_worker_loses_no_row(broker, client, new_worker, db, ids, mode):
    db.run(
        EVENTS + "INSERT INTO t SELECT id, '2020-01-01Z'::timestamptz + id / 700 * interval '1 us'"
        " FROM generate_series(1, 15000) id; CREATE INDEX ON t (at, id);"
        f"ALTER DATABASE {quoted(db.name)} SET enable_sort = off;"
        "CREATE TABLE gate AS SELECT 0 top;"
        # A row past the gate takes for ever, so that each kill comes in the middle of a pass.
        "CREATE FUNCTION pass(id bigint) RETURNS text STABLE LANGUAGE plpgsql AS"
        " 'BEGIN RETURN pg_sleep(3600)::text FROM gate WHERE id > top; END';"
        "CREATE VIEW v AS SELECT *, pass(id) FROM t"
    )
    topic = client.create_topic(name=db.prefix + "v")
    worker = new_worker(broker.address)
    settings = db.source(mode, {"table.types": "VIEW", "batch.max.rows": 100})
    for top in (5000, 10_000):
        db.run(f"UPDATE gate SET top = {top}")
        worker.start().create(settings, "source")
        wait_until(lambda top=top: client.end_offset(topic) > top - 1000, "rows")
        wait_until(lambda: worker.offsets("source"), "an offset")
        worker.kill()
        assert max(ids("v")) <= top
    db.run("UPDATE gate SET top = 15000")
    worker.start().create(settings, "source")
    wait_for_value(lambda: len(set(ids("v"))), 15_000)
    assert ids("v").count(1) == 1


@pytest.mark.full
def test_memory_does_not_grow_with_the_table(broker, client, new_worker, db):
    topic = client.create_topic(name=db.prefix)
    options = {"ASAN_OPTIONS": "quarantine_size_mb=1"}
    worker = new_worker(broker.address, {"producer.buffer.memory": 1 << 20}).start(env=options)
    before = processes.memory_bytes(worker.pid)
    query = "SELECT repeat('x', 100000) FROM generate_series(1, 3000)"
    worker.create(db.source("bulk", {"query": query, "producer.override.compression.type": "lz4"}))
    wait_for_value(lambda: client.end_offset(topic), 3000)
    assert processes.memory_bytes(worker.pid, "VmHWM") - before < 100_000_000  # Of 300 MB.
