"""What ACLs allow and hide. test_authorization.py has the rights that each API needs."""

import confluent_kafka
import pytest

from harness import batches, kafka
from harness.acls import (
    PREFIXED,
    SASL,
    Acl,
    Kind,
    Op,
    allow,
    deny,
    grant,
    guarded_node,
    operations_in,
    revoke,
)
from harness.cli import Cli, properties
from harness.client import fetch_topic, fetched_partitions, unique_name
from harness.errors import Code
from harness.groups import Group
from harness.modern_groups import (
    ACCEPT,
    GROUP_SETTINGS,
    ConsumerGroup,
    ShareGroup,
    partitions,
    share_results,
)
from harness.security import AUTHORIZER, write_properties
from harness.streams_groups import STREAMS_SETTINGS, Status, StreamsGroup, subtopology
from harness.transactions import Producer
from harness.wait import PATIENCE_S, wait_until

FORBIDDEN = Code.TOPIC_AUTHORIZATION_FAILED
QUICK = {**GROUP_SETTINGS, **STREAMS_SETTINGS}


@pytest.fixture(scope="module")
def guarded(program, tmp_path_factory, security):
    with guarded_node(program, tmp_path_factory.mktemp("acls"), security, settings=QUICK) as node:
        yield node


@pytest.fixture
def broker(guarded):
    """With no ACLs. Its clients, and so the `client` fixture, are a super user's."""
    revoke(guarded.client(), Acl())
    yield guarded
    guarded.close_clients()
    guarded.check()


@pytest.fixture
def alice(broker, security):
    return broker.client(security.login(SASL, "alice"))


def rights(client, name):
    """On a topic. None if it may not even be described."""
    reply = client.call(
        "Metadata",
        topics=[{"name": name}],
        allow_auto_topic_creation=False,
        include_topic_authorized_operations=True,
    )
    (found,) = reply.topics
    return (
        None if found.error_code == FORBIDDEN else operations_in(found.topic_authorized_operations)
    )


def test_a_pattern_is_a_name_a_prefix_or_the_wildcard(client, alice):
    grant(
        client,
        allow("alice", Op.READ, Kind.TOPIC, "orders"),
        allow("alice", Op.WRITE, Kind.TOPIC, "ord", pattern=PREFIXED),
        allow("alice", Op.DELETE, Kind.TOPIC, "*", pattern=PREFIXED),
        allow("alice", Op.ALTER, Kind.GROUP, "*"),
        allow("bob", Op.ALL, Kind.TOPIC, "*"),
    )
    assert rights(alice, "orders") == {Op.READ, Op.WRITE, Op.DESCRIBE}
    assert rights(alice, "ord") == rights(alice, "orders2") == {Op.WRITE, Op.DESCRIBE}
    assert rights(alice, "or") is rights(alice, "Orders") is None
    grant(client, allow("*", Op.DESCRIBE, Kind.TOPIC, "*"))
    assert rights(alice, "or") == {Op.DESCRIBE}


def test_a_denial_beats_any_grant_but_implies_nothing_and_spares_super_users(client, alice, topic):
    every_right = rights(client, topic.name)
    grant(
        client,
        allow("alice", Op.ALL, Kind.TOPIC, topic.name),
        deny("*", Op.READ, Kind.TOPIC, "*"),
        deny("alice", Op.ALTER_CONFIGS, Kind.TOPIC, topic.name[:3], pattern=PREFIXED),
    )
    assert rights(alice, topic.name) == every_right - {Op.READ, Op.ALTER_CONFIGS}
    assert rights(client, topic.name) == every_right
    assert len(every_right) == 8


def test_some_rights_imply_describing(client, alice):
    implying = [Op.READ, Op.WRITE, Op.DELETE, Op.ALTER]
    grant(client, *(allow("alice", op, Kind.TOPIC, op.name) for op in Op))
    for operation in implying:
        assert rights(alice, operation.name) == {operation, Op.DESCRIBE}
    assert rights(alice, "CREATE") is rights(alice, "ALTER_CONFIGS") is None
    grant(client, allow("alice", Op.DESCRIBE, Kind.TOPIC, "*"))
    assert rights(alice, "ALTER_CONFIGS") == {Op.ALTER_CONFIGS, Op.DESCRIBE_CONFIGS, Op.DESCRIBE}


def test_a_host_is_an_address_or_a_block_also_when_forwarded(client, alice):
    hosts = {
        "127.0.0.1": True,
        "127.0.0.2": False,
        "127.0.0.0/8": True,
        "127.0.0.1/32": True,
        "127.0.0.2/31": False,
        "::1/128": False,
        "localhost": False,
    }
    names = {host: unique_name() for host in hosts}
    grant(client, *(allow("alice", Op.ALL, Kind.TOPIC, names[h], host=h) for h in hosts))
    assert {host: rights(alice, names[host]) is not None for host in hosts} == hosts
    for host, is_allowed in hosts.items():
        spec = {"name": names[host], "num_partitions": 1, "replication_factor": 1}
        (result,) = alice.call("CreateTopics", topics=[spec], validate_only=True).topics
        assert result.error_code == (Code.NONE if is_allowed else FORBIDDEN), host


def test_everyone_may_be_allowed_what_no_acl_covers(new_node, security):
    node = security.secure(new_node({**AUTHORIZER, "allow.everyone.if.no.acl.found": "true"}))
    alice = node.start().client(security.login(SASL, "alice"))
    grant(alice, deny("bob", Op.READ, Kind.TOPIC, "taken", pattern=PREFIXED))
    assert len(rights(alice, "take")) == 8
    assert rights(alice, "taken-too") is None


def test_lists_have_only_what_may_be_described(broker, client, alice):
    seen, hidden = client.create_topic(), client.create_topic()
    group, hidden_group = Group(broker), Group(broker)
    producer, hidden_producer = Producer(broker).init(), Producer(broker).init()
    for each in (seen, hidden):
        group.commit(each, 1)
        hidden_group.commit(each, 1)
        producer.send(each, [b"x"])
    grant(
        client,
        allow("alice", Op.DESCRIBE, Kind.TOPIC, seen.name),
        allow("alice", Op.DESCRIBE, Kind.GROUP, group.name),
        allow("alice", Op.DESCRIBE, Kind.TRANSACTIONAL_ID, producer.name),
    )
    (offsets,) = alice.call(
        "OffsetFetch", 9, groups=[{"group_id": group.name, "topics": None}]
    ).groups
    for listed in (
        alice.call("Metadata", topics=None),
        alice.call("DescribeTopicPartitions"),
        offsets,
    ):
        assert [topic.name for topic in listed.topics] == [seen.name]
    (state,) = alice.call(
        "DescribeTransactions", transactional_ids=[producer.name]
    ).transaction_states
    assert [topic.topic for topic in state.topics] == [seen.name]
    states = alice.call("ListTransactions").transaction_states
    assert [state.transactional_id for state in states] == [producer.name] != [hidden_producer.name]
    assert [listed.group_id for listed in alice.call("ListGroups").groups] == [group.name]
    assert alice.call("DescribeLogDirs", 2, topics=None).results == []
    grant(client, allow("alice", Op.DESCRIBE, Kind.CLUSTER))
    assert hidden_group.name in [listed.group_id for listed in alice.call("ListGroups").groups]


def test_rights_on_the_cluster_and_a_group_are_told_to_who_may_describe_it(broker, client, alice):
    def on_cluster():
        asking = {"include_cluster_authorized_operations": True}
        first = alice.call("DescribeCluster", **asking).cluster_authorized_operations
        assert alice.call("Metadata", 10, **asking).cluster_authorized_operations == first
        return operations_in(first)

    grant(client, allow("alice", Op.CREATE, Kind.CLUSTER))
    assert on_cluster() == set()
    group = Group(broker)
    group.commit(client.create_topic(), 1)
    grant(client, allow("alice", Op.ALTER, Kind.CLUSTER), allow("*", Op.READ, Kind.GROUP, "*"))
    assert on_cluster() == {Op.CREATE, Op.ALTER, Op.DESCRIBE}
    reply = alice.call("DescribeGroups", groups=[group.name], include_authorized_operations=True)
    assert operations_in(reply.groups[0].authorized_operations) == {Op.READ, Op.DESCRIBE}


def test_a_new_topics_settings_are_shown_only_to_who_may_see_them(client, alice):
    grant(client, allow("alice", Op.CREATE, Kind.CLUSTER))
    spec = {"name": unique_name(), "num_partitions": 1, "replication_factor": 1}
    (result,) = alice.call("CreateTopics", topics=[spec]).topics
    assert (result.error_code, result.topic_config_error_code) == (Code.NONE, FORBIDDEN)
    assert not result.configs


def test_who_may_describe_a_topic_but_not_delete_it_learns_only_that(client, alice, topic):
    grant(client, allow("alice", Op.DESCRIBE, Kind.TOPIC, "*"))

    def delete(**wanted):
        (result,) = alice.call("DeleteTopics", topics=[wanted], timeout_ms=30_000).responses
        return result.error_code, result.name

    assert delete(topic_id=topic.id) == delete(name=topic.name) == (FORBIDDEN, topic.name)
    assert delete(name="missing") == (Code.UNKNOWN_TOPIC_OR_PARTITION, "missing")


def test_a_producer_id_takes_the_right_to_write_to_some_topic_that_may_not_exist(client, alice):
    grant(client, allow("alice", Op.WRITE, Kind.TOPIC, "future-", pattern=PREFIXED))
    assert alice.new_producer_id() >= 0
    grant(client, deny("alice", Op.WRITE, Kind.TOPIC, "fut", pattern=PREFIXED))
    reply = alice.call("InitProducerId", transactional_id=None)
    assert reply.error_code == Code.CLUSTER_AUTHORIZATION_FAILED


def test_a_fetch_session_gives_neither_a_revoked_right_nor_anothers(
    broker, security, client, alice, topic
):
    grant(client, allow("alice", Op.READ, Kind.TOPIC, topic.name))
    session_id = alice.call(
        "Fetch", session_epoch=0, topics=[fetch_topic(topic, {0: 0})]
    ).session_id
    client.append(topic, [b"secret"])

    def carry_on(who, epoch):
        (found,) = fetched_partitions(who.call("Fetch", session_id=session_id, session_epoch=epoch))
        return found.error_code, len(found.batches)

    assert carry_on(alice, 1) == (Code.NONE, 1)
    assert carry_on(broker.client(security.login(SASL, "bob")), 2) == (FORBIDDEN, 0)
    revoke(client, Acl())
    assert carry_on(alice, 3) == (FORBIDDEN, 0)


@pytest.mark.klamm_only("Kafka asks only when a fetch arrives")
def test_a_waiting_fetch_does_not_outlive_its_right(client, alice, topic):
    grant(client, allow("alice", Op.READ, Kind.TOPIC, topic.name))
    alice.send("Fetch", max_wait_ms=60_000, min_bytes=1, topics=[fetch_topic(topic, {0: 0})])
    client.settle()
    assert not alice.has_reply()
    revoke(client, Acl())
    client.append(topic, [b"secret" * 10_000])
    (found,) = fetched_partitions(alice.receive())
    assert (found.error_code, found.batches) == (FORBIDDEN, [])


def test_a_share_session_does_not_outlive_its_right(broker, client, alice, topic):
    group = ShareGroup(broker)
    group.configure({"share.auto.offset.reset": "earliest"})
    reading = allow("alice", Op.READ, Kind.TOPIC, topic.name)
    grant(client, reading, allow("alice", Op.READ, Kind.GROUP, group.name))
    client.append(topic, [b"first"])
    session = group.session(topic)
    session.client = alice
    session.acquire(1)
    revoke(client, reading)
    client.append(topic, [b"secret"])
    assert session.acknowledge((0, 0, ACCEPT)) == FORBIDDEN
    result = share_results(session.fetch(topics=[]))[0]
    assert (result.error_code, result.acquired_records) == (FORBIDDEN, [])


def test_a_pattern_subscribes_only_to_what_may_be_described(broker, client, alice):
    stem = unique_name()
    seen, _ = (client.create_topic(name=f"{stem}-{end}") for end in ("seen", "hidden"))
    group = ConsumerGroup(broker)
    grant(
        client,
        allow("alice", Op.READ, Kind.TOPIC, seen.name),
        allow("alice", Op.READ, Kind.GROUP, group.name),
    )
    member = group.consumer(subscribed_topic_regex=f"{stem}.*")
    group.client = alice
    member.joined().wait_for(partitions(seen, [0]))


def test_a_group_that_reads_a_hidden_topic_is_not_described(broker, client, alice, topic):
    consumers, sharers, threads = ConsumerGroup(broker), ShareGroup(broker), StreamsGroup(broker)
    consumers.consumers(1, topic)
    sharers.sharer(topic).joined().wait_for(partitions(topic, [0]))
    threads.threads(1, subtopology("0", topic))
    grant(client, allow("alice", Op.DESCRIBE, Kind.GROUP, "*"))
    for kind, group in {"Consumer": consumers, "Share": sharers, "Streams": threads}.items():
        reply = alice.call(f"{kind}GroupDescribe", group_ids=[group.name])
        assert reply.groups[0].error_code == FORBIDDEN, kind
        assert topic.name not in repr(reply)


def test_a_streams_group_makes_only_the_topics_that_its_member_may(broker, client, alice, topic):
    group = StreamsGroup(broker)
    store = group.internal("store-changelog")
    grant(
        client,
        allow("alice", Op.READ, Kind.TOPIC, "*"),
        allow("alice", Op.READ, Kind.GROUP, group.name),
    )
    thread = group.thread(subtopology("0", topic, stores=[store]))
    group.client = alice
    thread.joined().wait_for_status(Status.MISSING_INTERNAL_TOPICS, "CREATE")
    assert client.metadata(store).error_code == Code.UNKNOWN_TOPIC_OR_PARTITION
    grant(client, allow("alice", Op.CREATE, Kind.TOPIC, store))
    thread.heartbeat_until(lambda: client.metadata(store).error_code == Code.NONE)


@pytest.mark.full
def test_the_rights_of_a_producer_and_a_consumer_suffice_for_real_clients(
    pytestconfig, broker, security, client, topic, tmp_path
):
    cli = Cli(pytestconfig.getoption("klamm").resolve(), broker.address)

    def as_user(user):
        return properties(security.login(SASL, user).properties())

    group, txn = unique_name("group"), unique_name("txn")
    assert "authoriz" in cli.error("produce", topic.name, *as_user("alice"), stdin=b"no\n").lower()
    for role in (
        ["-u", "alice", "--producer", "--transactional-id", txn],
        ["-u", "bob", "--consumer", "-g", group],
    ):
        cli.run("acls", "add", "-t", topic.name, *role, *as_user("admin"))
    client.settle()
    cli.error("acls", "remove", "--all", *as_user("bob"))

    cli.run("produce", topic.name, *as_user("alice"), stdin=b"klamm\n")
    settings = {"bootstrap.servers": broker.address, "transactional.id": txn}
    producer = confluent_kafka.Producer(settings | security.login(SASL, "alice").librdkafka())
    producer.init_transactions(PATIENCE_S)
    producer.begin_transaction()
    producer.produce(topic.name, b"librdkafka")
    producer.commit_transaction(PATIENCE_S)

    assert cli.lines("consume", topic.name, "--until-end", *as_user("bob")) == [
        b"klamm",
        b"librdkafka",
    ]
    file = write_properties(tmp_path / "bob", security.login(SASL, "bob").properties())
    words = ["--bootstrap-server", broker.address, "--command-config", file, "--group", group]
    words += ["--topic", topic.name, "--from-beginning", "--max-messages", "2"]
    assert kafka.tool("console-consumer", *words).split() == ["klamm", "librdkafka"]
    assert Group(broker, group).offsets()[topic.name, 0] >= 2


@pytest.mark.klamm_only("it reads Klamm's log")
def test_a_denial_is_explained_and_logged_but_a_filtered_list_is_not(new_node, security):
    node = security.secure(new_node(AUTHORIZER)).start()
    topic = node.client().create_topic()
    alice = node.client(security.login(SASL, "alice"))
    alice.call("Metadata", topics=None)
    for _ in range(3):
        result = alice.produce(topic, batches.build([b"x"]))
    assert result.error_message == "User:alice lacks WRITE on the topic"
    line = f"denied WRITE on TOPIC '{topic.name}' to User:alice from 127.0.0.1, in Produce"
    wait_until(lambda: line in node.log(), "the denial in the log")
    assert node.log().count("denied") == 1
