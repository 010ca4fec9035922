"""`klamm produce` and `klamm consume`, each checked against a client that is not ours."""

import json
import signal
import subprocess

import confluent_kafka
import pytest
from kafka.partitioner.default import murmur2

from harness.batches import CODECS, ENCODINGS, Record
from harness.cli import Cli, properties
from harness.client import unique_name
from harness.groups import Group
from harness.wait import wait_for_value, wait_until

QUICK_GROUP = properties({"heartbeat.interval.ms": 50})


@pytest.fixture
def cli(pytestconfig, broker):
    return Cli(pytestconfig.getoption("klamm").resolve(), broker.address)


def numbered(count, start=0, width=0):
    return [b"%0*d" % (width, number) for number in range(start, start + count)]


def text(lines):
    return b"".join(line + b"\n" for line in lines)


def read_lines(process, count):
    return [process.stdout.readline().rstrip(b"\n") for _ in range(count)]


@pytest.mark.parametrize("codec", CODECS)
def test_lines_arrive_in_order_in_idempotent_batches(cli, client, topic, codec):
    lines = numbered(5000, width=20)
    summary = cli.json("produce", topic.name, "--compression", codec, stdin=text(lines))
    assert summary == {"topic": topic.name, "records": len(lines)}
    assert client.read_values(topic) == lines
    stored = client.read_batches(topic)
    assert {batch.codec for batch in stored} == {codec}
    assert all(batch.base_sequence == batch.base_offset for batch in stored)
    assert 1 < len(stored) < len(lines) / 10


@pytest.mark.parametrize(
    "settings", [{"acks": 0}, {"acks": 1}, {"buffer.memory": 1000}, {"batch.size": 0}], ids=str
)
def test_other_producer_settings_deliver_too(cli, client, topic, settings):
    lines = numbered(200, width=200)
    cli.run("produce", topic.name, *properties(settings), stdin=text(lines))
    wait_for_value(lambda: client.read_values(topic), lines)


def test_lines_read_alike_however_they_were_saved(cli, client, topic):
    cli.run("produce", topic.name, stdin=b"\xef\xbb\xbfa\r\n\n\0\xff \nlast")
    assert client.read_values(topic) == [b"a", b"", b"\0\xff ", b"last"]
    assert cli.json("produce", topic.name, "-k:", stdin=b"k:v\r\n \r\n\n")["records"] == 1


def test_keys_go_where_javas_hash_sends_them(cli, client):
    topic = client.create_topic(partitions=7)
    keys = [bytes(range(200, 200 + length)) for length in range(40)]
    cli.run("produce", topic.name, "-k", r"\t", stdin=text(key + b"\tv\tw" for key in keys))
    found = {
        (record.key, record.value): partition
        for partition in range(7)
        for record in client.read_records(topic, partition)
    }
    assert found == {(key, b"v\tw"): (murmur2(key) & 0x7FFFFFFF) % 7 for key in keys}


def test_lines_without_keys_are_spread_unless_a_partition_is_named(cli, client):
    topic = client.create_topic(partitions=3)
    cli.run("produce", topic.name, stdin=text(numbered(300, width=1000)))
    spread = [client.end_offset(topic, partition) for partition in range(3)]
    assert sum(spread) == 300 and min(spread) > 50
    cli.run("produce", topic.name, "--partition", 2, stdin=b"here\n")
    assert client.read_values(topic, 2)[-1] == b"here"
    assert "from 0 to 2" in cli.error("produce", topic.name, "-p3", stdin=b"x\n")


def test_producing_creates_a_topic_and_consuming_does_not(cli, client):
    name = unique_name()
    assert f"topic '{name}' does not exist" in cli.error("consume", name)
    cli.run("produce", name, stdin=b"first\n")
    assert client.read_values(client.find_topic(name)) == [b"first"]


def test_a_bad_line_stops_the_run_after_those_before_it(cli, client, topic):
    message = cli.error("produce", topic.name, "-k:", "--null=-", stdin=b"a:-\n-:2\nbare\nd:4\n")
    assert "line 3 has no ':'" in message and "records acknowledged: 2" in message
    assert [(r.key, r.value) for r in client.read_records(topic)] == [(b"a", None), (None, b"2")]
    assert "max.request.size" in cli.error("produce", topic.name, stdin=bytes(3 << 20))


def test_batches_are_split_to_fit_until_one_record_cannot(cli, client):
    topic = client.create_topic({"max.message.bytes": 1000})
    lines = numbered(500, width=100)
    message = cli.error("produce", topic.name, stdin=text([*lines, bytes(2000), *lines]))
    assert "max.message.bytes" in message and "records acknowledged: 500" in message
    assert client.read_values(topic) == lines


def test_a_line_is_sent_at_once_and_ctrl_c_ends_the_producer_cleanly(cli, client, topic):
    with cli.start("produce", topic.name) as process:
        process.stdin.write(b"whole\nhalf a li")
        wait_for_value(lambda: client.read_values(topic), [b"whole"])
        process.send_signal(signal.SIGINT)
    assert client.read_values(topic) == [b"whole"]


def test_every_encoding_is_read(cli, client, topic):
    for encoding in ENCODINGS:
        client.append(topic, [encoding.encode()] * 2, encoding=encoding)
    expected = [encoding.encode() for encoding in ENCODINGS for _ in range(2)]
    assert cli.lines("consume", topic.name, "--until-end") == expected


def test_keys_nulls_and_json(cli, client):
    topic = client.create_topic({"retention.ms": -1})
    headers = ((b"h", b"\xff\xfe"), (b"n", None))
    records = [Record("é\n\0".encode(), b"\x80abc", 5, headers), Record(None, None, 6)]
    client.append(topic, records)
    words = ("consume", topic.name, "-e")
    assert cli.run(*words, "-k=|", "--null=-").stdout == b"\x80abc|\xc3\xa9\n\0\n-|-\n"
    place = {"topic": topic.name, "partition": 0}
    assert [json.loads(line) for line in cli.lines(*words, "--json")] == [
        {
            **place,
            "offset": 0,
            "timestamp": 5,
            "key_base64": "gGFiYw==",
            "value": "é\n\0",
            "headers": [{"key": "h", "value_base64": "//4="}, {"key": "n", "value": None}],
        },
        {**place, "offset": 1, "timestamp": 6, "key": None, "value": None, "headers": []},
    ]


def test_where_to_start_and_stop(cli, client):
    topic = client.create_topic(partitions=2)
    client.append(topic, numbered(5))
    client.append(topic, numbered(5, start=10), partition=1)
    words = ("consume", topic.name)
    assert sorted(cli.lines(*words, "-e"), key=int) == numbered(5) + numbered(5, start=10)
    assert cli.lines(*words, "-p1", "--from-beginning", "-n2") == [b"10", b"11"]
    assert cli.lines(*words, "-p0", "--offset=3", "-e") == [b"3", b"4"]
    assert cli.lines(*words, "-e", *properties({"auto.offset.reset": "latest"})) == []
    assert "outside the partition's log" in cli.error(*words, "-p0", "--offset=99")
    assert "from 0 to 1" in cli.error(*words, "-p2")


def test_a_group_goes_on_after_the_last_line_printed(cli, broker, client, topic):
    group = Group(broker)
    client.append(topic, numbered(10))
    words = ("consume", topic.name, "--group", group.name, "--from-beginning")
    assert cli.lines(*words, "-n3") == numbered(3)
    assert (group.offsets(), group.state()) == ({(topic.name, 0): 3}, "Empty")
    assert cli.lines(*words, "-n2", *properties({"enable.auto.commit": "false"})) == [b"3", b"4"]
    assert cli.lines(*words, "-n1", "--partition=0") == [b"3"]
    client.delete_records(topic, 8)
    assert cli.lines(*words, "--until-end") == [b"8", b"9"]
    assert group.offsets() == {(topic.name, 0): 10}


def test_a_new_group_starts_at_the_end_and_sees_new_partitions(cli, broker, client, topic):
    group = Group(broker)
    client.append(topic, [b"old"])
    quick = properties({"auto.commit.interval.ms": 50, "metadata.max.age.ms": 50})
    with cli.start("consume", topic.name, "-g", group.name, "-n2", *quick) as process:
        wait_for_value(group.offsets, {(topic.name, 0): 1})
        client.call(
            "CreatePartitions",
            topics=[{"name": topic.name, "count": 2, "assignments": None}],
            timeout_ms=30_000,
        )
        wait_for_value(group.offsets, {(topic.name, 0): 1, (topic.name, 1): 0})
        for partition in range(2):
            client.append(topic, [b"new"], partition)
        assert read_lines(process, 2) == [b"new", b"new"]


def test_ctrl_c_commits_only_whole_lines_that_were_written(cli, broker, client, topic):
    group = Group(broker)
    lines = numbered(900, width=1000)
    client.append(topic, lines)
    with cli.start("consume", topic.name, "-g", group.name, "--from-beginning") as process:
        first = process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        process.wait()
        printed = (first + process.stdout.read()).count(b"\n")
    assert 0 < printed < len(lines)
    assert (group.offsets(), group.state()) == ({(topic.name, 0): printed}, "Empty")


@pytest.mark.parametrize("count", [1, 900], ids=["idle", "writing"])
def test_a_closed_pipe_ends_the_consumer_cleanly(cli, broker, client, topic, count):
    group = Group(broker)
    client.append(topic, numbered(count, width=1000))
    with cli.start("consume", topic.name, "-g", group.name, "--from-beginning") as process:
        read_lines(process, 1)
        process.stdout.close()
    assert 1 <= group.offsets()[topic.name, 0] < 900


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_nothing_is_committed_when_output_fails(cli, broker, client, topic, redirection):
    group = Group(broker)
    client.append(topic, numbered(3))
    command = cli.command("consume", topic.name, "-g", group.name, "-e")
    done = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *command], capture_output=True)
    assert b"cannot write to standard output" in done.stderr
    assert (done.returncode, group.offsets()) == (1, {(topic.name, 0): 0})


def test_a_static_member_stays_in_its_group_between_runs(cli, broker, client, topic):
    group = Group(broker)
    client.append(topic, numbered(2))
    static = properties({"group.instance.id": "one"})
    for line in numbered(2):
        words = ("consume", topic.name, "-g", group.name, "--from-beginning", "-n1", *static)
        assert cli.lines(*words) == [line]
        assert [member.group_instance_id for member in group.describe().members] == ["one"]


@pytest.mark.parametrize("leader", ["klamm", "librdkafka"])
def test_a_group_is_shared_with_librdkafka(cli, broker, client, leader):
    topic, group = client.create_topic(partitions=4), Group(broker)
    other = confluent_kafka.Consumer(
        {
            "bootstrap.servers": broker.address,
            "group.id": group.name,
            "client.id": "other",  # Its member id sorts after ours.
            "heartbeat.interval.ms": 50,
            "enable.auto.commit": False,
        }
    )

    def wait_for_share(partitions):
        def share():
            other.poll(0.05)
            return [assigned.partition for assigned in other.assignment()]

        wait_for_value(share, partitions)

    if leader == "librdkafka":
        other.subscribe([topic.name])
        wait_for_share([0, 1, 2, 3])
    words = ("consume", topic.name, "-g", group.name, "--from-beginning", "-n4", *QUICK_GROUP)
    with cli.start(*words) as process:
        if leader == "klamm":
            group.wait_for_state("Stable")
            other.subscribe([topic.name])
        wait_for_share([2, 3])
        for partition in range(4):
            client.append(topic, numbered(1, start=partition), partition)
        assert sorted(read_lines(process, 2)) == [b"0", b"1"]
        other.close()
        assert sorted(read_lines(process, 2)) == [b"2", b"3"]


def test_ctrl_c_leaves_a_rebalance_that_is_waiting(cli, broker, topic):
    group = Group(broker)
    member = group.member()
    group.form(member)
    with cli.start("consume", topic.name, "-g", group.name) as process:
        wait_until(lambda: len(group.member_ids()) == 2, "the second member")
        process.send_signal(signal.SIGINT)
    assert group.member_ids() == {member.id}


@pytest.mark.klamm_only("Kafka takes too long to restart")
def test_both_commands_ride_out_a_crash_of_the_broker(pytestconfig, new_node):
    node = new_node().start()
    cli = Cli(pytestconfig.getoption("klamm").resolve(), node.address)
    topic = node.client().create_topic()
    words = ("consume", topic.name, "-g", "g", "--from-beginning", "-n200", *QUICK_GROUP)
    with cli.start(*words) as consumer, cli.start("produce", topic.name) as producer:
        producer.stdin.write(text(numbered(100)))
        assert read_lines(consumer, 100) == numbered(100)
        node.kill()
        producer.stdin.write(text(numbered(100, start=100)))
        producer.stdin.close()
        node.start()
        assert read_lines(consumer, 100) == numbered(100, start=100)
    assert node.client().read_values(topic) == numbered(200)
