"""All that release 0.1.0 stored, by value. What these tests expect must never change."""

import pytest

from harness import batches, kafka, tier
from harness.acls import Acl, Kind, Op, allow, deny, describe_acls
from harness.batches import Record
from harness.cli import Cli, LocalCli, properties
from harness.client import EARLIEST_LOCAL, LATEST_TIERED, succeeded
from harness.groups import Group
from harness.modern_groups import ShareGroup, list_groups
from harness.transactions import Producer, committed_values, last_stable_offset
from stored import FIRST_MS, FOLDER, stored_node

pytestmark = pytest.mark.klamm_only("the folder is Klamm's")


def unpack(program, folder):
    kafka.run("tar", "-xf", FOLDER / "0.1.0.tar.xz", "-C", folder)
    return stored_node(program, folder)


@pytest.fixture(
    scope="module",
    params=["as it was", pytest.param("once this release has run on it", marks=pytest.mark.full)],
)
def node(request, program, tmp_path_factory):
    with unpack(program, tmp_path_factory.mktemp("stored")) as opened:
        opened.start()
        if request.param != "as it was":
            opened.restart()
        yield opened
        assert "ERROR" not in opened.log()


@pytest.fixture
def client(node):
    return node.client()


@pytest.fixture
def cli(node, program):
    return Cli(program.klamm, node.address)


def test_its_files_are_sound(program, tmp_path):
    unpack(program, tmp_path).close()
    assert LocalCli(program.klamm).json("log", "verify", tmp_path / "data")["faults"] == []


def test_the_cluster_and_its_topics(node, cli):
    assert node.ready["cluster_id"] == "written-by-0-1-0"
    found = {
        each["name"]: (each["id"], each["partition_count"]) for each in cli.json("topics", "list")
    }
    assert found == {
        "__remote_log_metadata": ("ZXSs3y-VQ0K06ePh6d4jGQ", 2),
        "archive": ("xACW33v7R060xeMB7Qty5w", 1),
        "orders": ("fQBpQCIhReicJRjjVvpb5A", 2),
        "payments": ("ey6TkgAmTzCKm7X53Kwa7Q", 1),
        "prices": ("VnDQUahdSVit8z1DUItGdQ", 1),
    }


def test_records_in_every_codec(client):
    orders = client.find_topic("orders")
    found = client.read_batches(orders)
    assert [(batch.codec, batch.leader_epoch) for batch in found] == [
        (c, 0) for c in batches.CODECS
    ]
    for n, batch in enumerate(found):
        headers = ((b"codec", batch.codec.encode()), (b"null", None))
        assert batch.records == [
            Record(b"order %d" % n, b"key %d" % n, FIRST_MS + n, headers, 2 * n),
            Record(None, None, FIRST_MS + n, (), 2 * n + 1),
        ]
    assert client.list_offsets(orders, FIRST_MS + 3).offset == 6
    assert client.offset_for_leader_epoch(orders, 0).end_offset == 10


def test_deleted_records_and_an_idempotent_producer(client):
    orders = client.find_topic("orders")
    assert (client.start_offset(orders, 1), client.end_offset(orders, 1)) == (2, 4)
    assert client.read_values(orders, 1) == [b"2", b"3"]
    (batch,) = client.read_batches(orders, 1)
    assert (batch.producer_id, batch.producer_epoch, batch.base_sequence) == (0, 0, 0)


def test_a_compacted_topic(client):
    records = client.read_records(client.find_topic("prices"))
    assert [(record.offset, record.key, record.value) for record in records] == [
        (1, b"b", b"1"),
        (2, b"a", b"2"),
        (3, b"c", b"3"),
        (4, b"a", b"4"),
    ]


def test_the_tier(node, client):
    archive = client.find_topic("archive")
    assert tier.read(client, archive) == [(b"%d" % n).ljust(200, b".") for n in range(35)]
    queries = (EARLIEST_LOCAL, LATEST_TIERED, FIRST_MS + 13)
    assert [client.list_offsets(archive, query).offset for query in queries] == [30, 29, 13]
    assert tier.local_starts(node, archive) == [30]
    assert tier.stored_starts(node, archive) == [0, 10, 20]


def test_groups_and_their_offsets(node, client):
    classic = Group(node, "classic")
    assert classic.offsets() == {("orders", 0): 4, ("orders", 1): 3}
    (topic,) = classic.offset_fetch({client.find_topic("orders"): [0]}).topics
    assert topic.partitions[0].metadata == "a note"
    assert Group(node, "modern").offsets() == {("orders", 0): 7}
    assert Group(node, "payer").offsets() == {("orders", 0): 3}
    assert {name: each.group_type for name, each in list_groups(client).items()} == {
        "classic": "classic",
        "modern": "consumer",
        "payer": "classic",
        "shared": "share",
    }


def test_a_member_that_never_left(cli):
    (member,) = cli.json("groups", "describe", "modern")["members"]
    assert member["rack_id"] == "a"
    assert member["assignment"] == [{"topic": "orders", "partition": n} for n in (0, 1)]


def test_settings(cli):
    def own(*subject):
        found = cli.json("configs", "describe", *subject)
        source = subject[0].strip("-")
        return {each["key"]: each["value"] for each in found if each["source"] == source}

    assert own("--topic", "orders") == {"index.interval.bytes": "1"}
    assert own("--topic", "prices") == {
        "cleanup.policy": "compact",
        "min.cleanable.dirty.ratio": "0.0",
        "segment.ms": "1000",
    }
    assert own("--topic", "archive")["remote.storage.enable"] == "true"
    assert own("--group", "shared") == {"share.auto.offset.reset": "earliest"}
    assert own("--broker", "1") == {"log.index.interval.bytes": "2048"}
    assert own("--cluster")["log.cleaner.delete.retention.ms"] == "7200000"
    assert cli.json("quotas", "list") == [
        {"entity": {"user": "ann"}, "key": "consumer_byte_rate", "value": 5_000_000}
    ]


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_a_user_logs_in_and_is_held_to_the_acls(node, client, cli, mechanism):
    assert describe_acls(client, Acl()) == {
        allow("ann", Op.READ, Kind.TOPIC, "*"),
        deny("ann", Op.ALL, Kind.TOPIC, "prices"),
    }
    assert {"user": "ann", "mechanism": mechanism, "iterations": 5000} in cli.json("users", "list")
    module = "org.apache.kafka.common.security.scram.ScramLoginModule"
    login = {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": mechanism,
        "sasl.jaas.config": f'{module} required username="ann" password="a password";',
    }
    as_ann = Cli(cli.program, node.ready["listeners"]["SASL_PLAINTEXT"])
    names = [each["name"] for each in as_ann.json("topics", "list", *properties(login))]
    assert names == ["__remote_log_metadata", "archive", "orders", "payments"]


def test_transactions(node, client):
    payments = client.find_topic("payments")
    values = client.read_values(payments)
    assert (values[0], values[2], values[4:]) == (b"committed", b"aborted", [b"open", b"plain"])
    assert last_stable_offset(client, payments) == 4
    assert committed_values(node, payments) == [b"committed"]
    first, second = Producer(node, name="first"), Producer(node, name="second")
    assert (first.state(), second.state()) == ("Ongoing", "CompleteAbort")
    assert ("payments", 0) in first.partitions()
    # The others expire with the years, whatever the settings.
    producers = succeeded(client.describe_producers(payments)).active_producers
    assert [
        (each.producer_id, each.producer_epoch, each.last_sequence, each.current_txn_start_offset)
        for each in producers
        if each.current_txn_start_offset >= 0
    ] == [(2000, 1, 0, 4)]


def test_what_was_left_open_can_be_finished(program, tmp_path):
    with unpack(program, tmp_path) as node:
        client = node.start().client()
        first = Producer(node, name="first")
        first.id, first.epoch = 2000, 1
        first.commit()
        payments = client.find_topic("payments")
        assert committed_values(node, payments) == [b"committed", b"open", b"plain"]
        assert Group(node, "payer").offsets() == {("orders", 0): 5}
        assert client.new_producer_id() > first.id + 1

        session = ShareGroup(node, "shared").session(client.find_topic("orders"))
        assert session.acquire(5) == dict.fromkeys([3, 4, 5, 8, 9], 2)
