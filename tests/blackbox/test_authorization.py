"""Walks src/api/table.def: no API serves a caller who has not logged in, or who lacks a right.

An API that has no row in CASES fails the walk. A row says which rights a request needs, and the
walk shows that each of them is needed, at every version and listener, and that they are enough.
"""

import dataclasses
import functools
import itertools
import re
import struct
import uuid
from collections.abc import Callable

import notation
import pytest

from harness import batches, codec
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
)
from harness.client import BROKER, TOPIC, Topic, fetch_topic, produce_body, unique_name
from harness.connection import frame
from harness.errors import Code
from harness.kafka import ROOT
from harness.modern_groups import ShareGroup, new_member_id
from harness.security import ADMIN
from harness.streams_groups import subtopology
from harness.transactions import Routes
from harness.wait import wait_until

PREFIX = "walk-"  # Of every topic, group and transactional id here.
GROUP_CONFIG = 32
TRANSACTIONAL = 0x10
REFUSALS = {
    Kind.TOPIC: Code.TOPIC_AUTHORIZATION_FAILED,
    Kind.GROUP: Code.GROUP_AUTHORIZATION_FAILED,
    Kind.CLUSTER: Code.CLUSTER_AUTHORIZATION_FAILED,
    Kind.TRANSACTIONAL_ID: Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}

# The product's table


@dataclasses.dataclass(frozen=True)
class Api:
    name: str  # Of its schema.
    title: str
    versions: range
    listeners: list[str]
    is_internal: bool


def read_table(file_name):
    text = (ROOT / "src/api" / file_name).read_text()
    rows = re.findall(
        r'^\w*API\(\w+,\s+(\w+),\s+"(\w+)",\s+\.versions = \{(\d+), (\d+)\},(.*?)\.doc',
        text,
        re.MULTILINE | re.DOTALL,
    )
    assert len(rows) == len(re.findall(r"^\w*API\(", text, re.MULTILINE))
    return [
        Api(
            name,
            title,
            range(int(low), int(high) + 1),
            re.findall(r"ON_(BROKER|CONTROLLER)", rest),
            "internal" in file_name,
        )
        for name, title, low, high, rest in rows
    ]


APIS = read_table("table.def") + read_table("table_internal.def")

# What each request needs


@dataclasses.dataclass(frozen=True)
class Names:
    topic: Topic
    group: str
    txn: str

    def partition(self, **fields):
        """A list of one topic with partition 0, in the form that most requests have."""
        partitions = [{"partition_index": 0, **fields}]
        return [{"name": self.topic.name, "partitions": partitions}]

    def offsets(self):
        return [{**self.partition()[0], "topic_id": self.topic.id}]

    def share(self, **fields):
        member = {"group_id": self.group, "member_id": new_member_id()}
        topics = [{"topic_id": self.topic.id, "partitions": [{"partition_index": 0}]}]
        return {**member, "topics": topics, **fields}

    def producer(self):
        return {"transactional_id": self.txn, "producer_id": 1, "producer_epoch": 0}


def on(kind, *operations):
    """A need, which any of these rights meets. Adding needs gives more ways to meet one."""
    return tuple((kind, operation) for operation in operations)


topic, group, cluster, txn = (functools.partial(on, kind) for kind in REFUSALS)
NODE = cluster(Op.CLUSTER_ACTION)


@dataclasses.dataclass(frozen=True)
class Case:
    api: str
    needs: list  # In the order in which they are asked for.
    body: Callable[[Names], dict] = lambda _: {}
    versions: range = range(100)
    listeners: tuple = ("BROKER", "CONTROLLER")
    refusal: Code | None = None  # Unless it is that of the resource.
    uses_up_topic: bool = False
    kafka_fails: bool = False  # With UNKNOWN_SERVER_ERROR.
    kafka_leaks: bool = False  # Its refusal has the topic's id.

    def refusal_for(self, need):
        return self.refusal or REFUSALS[need[0][0]]


def fetch(n, **fields):
    return {"topics": [fetch_topic(n.topic, {0: 0})], **fields}


def transactional_produce(n):
    batch = batches.build(
        [b"x"], producer_id=1, producer_epoch=0, base_sequence=0, flags=TRANSACTIONAL
    )
    return produce_body(n.topic, batch) | {"transactional_id": n.txn}


def offset_fetch(n):
    (by_name,) = named(n, partition_indexes=[0])
    wanted = {"group_id": n.group, "topics": [by_name | {"topic_id": n.topic.id}]}
    return {"group_id": n.group, "topics": [by_name], "groups": [wanted]}


def add_partitions(n):
    wanted = {**n.producer(), "topics": [{"name": n.topic.name, "partitions": [0]}]}
    return {"transactions": [wanted], **{f"v3_and_below_{k}": v for k, v in wanted.items()}}


def find(key_type, key):
    return {"key_type": key_type, "key": key, "coordinator_keys": [key]}


def joining(n, **fields):
    return {"group_id": n.group, "member_id": new_member_id(), **fields}


def streams_join(n):
    return joining(
        n,
        rebalance_timeout_ms=1000,
        process_id="process",
        topology={"subtopologies": [subtopology("0", n.topic)]},
        **{f"{role}_tasks": [] for role in ("active", "standby", "warmup")},
    )


def config_cases(api, operation, **fields):
    def body(resource_type, name):
        resource = {"resource_type": resource_type, "resource_name": name}
        return {"resources": [resource | fields], "validate_only": True}

    def without_validation(found):
        return {"resources": found["resources"]} if api == "DescribeConfigs" else found

    return [
        Case(api, [topic(operation)], lambda n: without_validation(body(TOPIC, n.topic.name))),
        Case(api, [group(operation)], lambda n: without_validation(body(GROUP_CONFIG, n.group))),
        Case(api, [cluster(operation)], lambda _: without_validation(body(BROKER, ""))),
    ]


def named(n, key="name", **fields):
    return [{key: n.topic.name, **fields}]


SOME_ACL = allow("nobody-at-all", Op.READ, Kind.TOPIC, "nothing")
METADATA_LOG = [{"topic_name": "__cluster_metadata", "partitions": [{"partition_index": 0}]}]
NOWHERE = 9999  # No node has this id.

CASES = [
    Case("Produce", [topic(Op.WRITE)], lambda n: produce_body(n.topic, batches.build([b"x"]))),
    Case("Produce", [txn(Op.WRITE), topic(Op.WRITE)], transactional_produce),
    Case("Fetch", [topic(Op.READ)], fetch),
    Case(
        "Fetch",
        [NODE],
        lambda n: fetch(n, replica_id=NOWHERE, replica_state={"replica_id": NOWHERE}),
        refusal=Code.TOPIC_AUTHORIZATION_FAILED,
    ),
    Case(
        "ListOffsets",
        [topic(Op.DESCRIBE)],
        lambda n: {"replica_id": -1, "topics": n.partition(timestamp=-1)},
    ),
    Case(
        "ListOffsets",
        [topic(Op.DESCRIBE)],
        lambda n: {"replica_id": NOWHERE, "topics": n.partition(timestamp=-1)},
    ),
    Case("Metadata", [topic(Op.DESCRIBE)], lambda n: {"topics": named(n)}),
    Case(
        "Metadata",
        [topic(Op.DESCRIBE)],
        lambda n: {"topics": [{"name": None, "topic_id": n.topic.id}]},
        range(12, 100),
    ),
    Case(
        "Metadata",
        [topic(Op.DESCRIBE), topic(Op.CREATE) + cluster(Op.CREATE)],
        lambda _: {"topics": [{"name": unique_name(PREFIX)}]},
    ),
    Case(
        "OffsetCommit",
        [group(Op.READ), topic(Op.READ)],
        lambda n: {"group_id": n.group, "topics": n.offsets()},
    ),
    Case("OffsetFetch", [group(Op.DESCRIBE), topic(Op.DESCRIBE)], offset_fetch),
    Case("FindCoordinator", [group(Op.DESCRIBE)], lambda n: find(0, n.group)),
    Case("FindCoordinator", [txn(Op.DESCRIBE)], lambda n: find(1, n.txn), range(1, 100)),
    Case("FindCoordinator", [NODE], lambda _: find(2, "key"), range(6, 100)),
    Case("JoinGroup", [group(Op.READ)], lambda n: {"group_id": n.group}),
    Case("Heartbeat", [group(Op.READ)], lambda n: {"group_id": n.group}),
    Case("LeaveGroup", [group(Op.READ)], lambda n: {"group_id": n.group, "members": [{}]}),
    Case(
        "SyncGroup",
        [group(Op.READ)],
        lambda n: {"group_id": n.group, "protocol_type": "consumer", "protocol_name": "range"},
    ),
    Case("DescribeGroups", [group(Op.DESCRIBE)], lambda n: {"groups": [n.group]}),
    Case(
        "CreateTopics",
        [topic(Op.CREATE) + cluster(Op.CREATE)],
        lambda n: {"topics": named(n, num_partitions=1, replication_factor=1)},
    ),
    Case(
        "DeleteTopics",
        [topic(Op.DELETE) + cluster(Op.DELETE)],
        lambda n: {"topics": named(n), "topic_names": [n.topic.name], "timeout_ms": 30_000},
        uses_up_topic=True,
    ),
    Case(
        "DeleteTopics",
        [topic(Op.DELETE) + cluster(Op.DELETE)],
        lambda n: {"topics": [{"topic_id": n.topic.id}], "timeout_ms": 30_000},
        range(6, 100),
        uses_up_topic=True,
    ),
    Case("DeleteRecords", [topic(Op.DELETE)], lambda n: {"topics": n.partition()}),
    Case(
        "InitProducerId",
        [cluster(Op.IDEMPOTENT_WRITE) + topic(Op.WRITE)],
        lambda _: {"transactional_id": None},
    ),
    Case("InitProducerId", [txn(Op.WRITE)], lambda n: {"transactional_id": n.txn}),
    Case(
        "OffsetForLeaderEpoch",
        [topic(Op.DESCRIBE) + NODE],
        lambda n: {"topics": named(n, "topic", partitions=[{"partition": 0}])},
    ),
    Case("AddPartitionsToTxn", [txn(Op.WRITE), topic(Op.WRITE)], add_partitions, range(4)),
    Case("AddPartitionsToTxn", [NODE], add_partitions, range(4, 100)),
    Case(
        "AddOffsetsToTxn",
        [txn(Op.WRITE), group(Op.READ)],
        lambda n: {**n.producer(), "group_id": n.group},
    ),
    Case("EndTxn", [txn(Op.WRITE)], Names.producer),
    Case(
        "WriteTxnMarkers",
        [cluster(Op.CLUSTER_ACTION, Op.ALTER)],
        lambda n: {"markers": [{"producer_id": 2, "topics": named(n, partition_indexes=[0])}]},
    ),
    Case(
        "TxnOffsetCommit",
        [txn(Op.WRITE), group(Op.READ), topic(Op.READ)],
        lambda n: {**n.producer(), "group_id": n.group, "topics": n.offsets()},
    ),
    Case("DescribeAcls", [cluster(Op.DESCRIBE)], lambda _: SOME_ACL.as_filter()),
    Case("CreateAcls", [cluster(Op.ALTER)], lambda _: {"creations": [SOME_ACL.as_creation()]}),
    Case("DeleteAcls", [cluster(Op.ALTER)], lambda _: {"filters": [SOME_ACL.as_filter()]}),
    *config_cases("DescribeConfigs", Op.DESCRIBE_CONFIGS),
    *config_cases("AlterConfigs", Op.ALTER_CONFIGS),
    *config_cases("IncrementalAlterConfigs", Op.ALTER_CONFIGS),
    Case(
        "AlterReplicaLogDirs",
        [cluster(Op.ALTER)],
        lambda n: {"dirs": [{"path": "/none", "topics": named(n, partitions=[0])}]},
    ),
    # Older replies have no room for a code: see test_acls.py.
    Case("DescribeLogDirs", [cluster(Op.DESCRIBE)], lambda _: {"topics": None}, range(3, 100)),
    Case(
        "CreatePartitions",
        [topic(Op.ALTER)],
        lambda n: {"topics": named(n, count=1, assignments=None), "timeout_ms": 30_000},
    ),
    Case("DeleteGroups", [group(Op.DELETE)], lambda n: {"groups_names": [n.group]}),
    Case(
        "ElectLeaders",
        [cluster(Op.ALTER)],
        lambda n: {"topic_partitions": named(n, "topic", partitions=[0])},
    ),
    Case("AlterPartitionReassignments", [cluster(Op.ALTER)], lambda n: {"topics": n.partition()}),
    Case("ListPartitionReassignments", [cluster(Op.DESCRIBE)]),
    Case(
        "OffsetDelete",
        [group(Op.DELETE), topic(Op.READ)],
        lambda n: {"group_id": PREFIX + "with-offsets", "topics": n.partition()},
    ),
    Case("DescribeClientQuotas", [cluster(Op.DESCRIBE_CONFIGS)]),
    Case(
        "AlterClientQuotas",
        [cluster(Op.ALTER_CONFIGS)],
        lambda _: {"entries": [{"entity": [{"entity_type": "user", "entity_name": "none"}]}]},
    ),
    Case("DescribeUserScramCredentials", [cluster(Op.DESCRIBE)], listeners=("BROKER",)),
    Case(
        "DescribeUserScramCredentials",
        [cluster(Op.DESCRIBE)],
        listeners=("CONTROLLER",),
        kafka_fails=True,
    ),
    Case(
        "AlterUserScramCredentials",
        [cluster(Op.ALTER)],
        lambda _: {"deletions": [{"name": "none", "mechanism": 1}]},
    ),
    Case("DescribeQuorum", [cluster(Op.DESCRIBE)], lambda _: {"topics": METADATA_LOG}),
    Case("UpdateFeatures", [cluster(Op.ALTER)]),
    # A broker tells anyone who has logged in which brokers there are, as it does in Metadata.
    Case(
        "DescribeCluster",
        [cluster(Op.ALTER)],
        lambda _: {"endpoint_type": 2},
        range(1, 100),
        ("CONTROLLER",),
    ),
    Case(
        "DescribeProducers", [topic(Op.READ)], lambda n: {"topics": named(n, partition_indexes=[0])}
    ),
    Case("UnregisterBroker", [cluster(Op.ALTER)], lambda _: {"broker_id": NOWHERE}),
    Case("DescribeTransactions", [txn(Op.DESCRIBE)], lambda n: {"transactional_ids": [n.txn]}),
    Case(
        "ConsumerGroupHeartbeat",
        [group(Op.READ), topic(Op.DESCRIBE)],
        lambda n: joining(
            n, rebalance_timeout_ms=1000, subscribed_topic_names=[n.topic.name], topic_partitions=[]
        ),
    ),
    Case("ConsumerGroupDescribe", [group(Op.DESCRIBE)], lambda n: {"group_ids": [n.group]}),
    Case("ListConfigResources", [cluster(Op.DESCRIBE_CONFIGS)]),
    Case("DescribeTopicPartitions", [topic(Op.DESCRIBE)], lambda n: {"topics": named(n)}),
    Case(
        "ShareGroupHeartbeat",
        [group(Op.READ), topic(Op.DESCRIBE)],
        lambda n: joining(n, subscribed_topic_names=[n.topic.name]),
    ),
    Case("ShareGroupDescribe", [group(Op.DESCRIBE)], lambda n: {"group_ids": [n.group]}),
    Case("ShareFetch", [group(Op.READ), topic(Op.READ)], lambda n: n.share(max_records=1)),
    # It takes a session to get as far as the topic: see test_acls.py.
    Case("ShareAcknowledge", [group(Op.READ)], lambda n: n.share(share_session_epoch=1)),
    Case("StreamsGroupHeartbeat", [group(Op.READ), topic(Op.DESCRIBE)], streams_join),
    Case("StreamsGroupDescribe", [group(Op.DESCRIBE)], lambda n: {"group_ids": [n.group]}),
    Case(
        "DescribeShareGroupOffsets",
        [group(Op.DESCRIBE), topic(Op.DESCRIBE)],
        lambda n: {
            "groups": [{"group_id": n.group, "topics": named(n, "topic_name", partitions=[0])}]
        },
    ),
    Case(
        "AlterShareGroupOffsets",
        [group(Op.READ), topic(Op.READ)],
        lambda n: {
            "group_id": PREFIX + "shared",
            "topics": named(n, "topic_name", partitions=[{"partition_index": 0}]),
        },
        kafka_leaks=True,
    ),
    Case(
        "DeleteShareGroupOffsets",
        [group(Op.DELETE), topic(Op.READ)],
        lambda n: {"group_id": PREFIX + "shared", "topics": named(n, "topic_name")},
    ),
    Case("RegisterBroker", [NODE], lambda _: {"broker_id": -1}),
    Case("BrokerHeartbeat", [NODE], lambda _: {"broker_id": NOWHERE}),
    Case("RegisterController", [NODE], lambda _: {"node_id": -1}),
    Case("AllocateProducerIds", [NODE]),
    Case("AlterIsr", [NODE], lambda _: {"broker_id": NOWHERE}),
    Case("ReportReplicas", [NODE], lambda _: {"broker_id": NOWHERE}),
    Case("Forward", [NODE], lambda _: {"cluster_id": None, "principal_name": f"User:{ADMIN}"}),
    Case("Follow", [NODE], lambda _: {"cluster_id": "another"}),
    Case("VoterStatus", [NODE]),
    Case("BackupMetadata", [NODE]),
    Case("MeasureLoad", [cluster(Op.DESCRIBE)]),
    Case("ShareState", [NODE], lambda n: {"group_id": n.group}),
]

BEFORE_LOGIN = {"ApiVersions", "SaslHandshake", "SaslAuthenticate"}
# They need no right, and list only what the caller may describe: see test_acls.py.
FILTERED = {"ListGroups", "ListTransactions"}

# Callers: one for each set of rights, named for it


def name_of(rights):
    return "-".join(f"{operation.name}-{kind.name}" for kind, operation in rights)


def acl_for(make, user, right):
    kind, operation = right
    if kind == Kind.CLUSTER:
        return make(user, operation, kind)
    return make(user, operation, kind, PREFIX, pattern=PREFIXED)


def everything_but(user, rights):
    return [acl_for(allow, user, (kind, Op.ALL)) for kind in REFUSALS] + [
        acl_for(deny, user, right) for right in rights
    ]


BLIND = topic(Op.ALL) + cluster(Op.CREATE, Op.DELETE, Op.CLUSTER_ACTION)  # To topics.


def callers():
    found: dict[str, list[Acl]] = {"nobody": [], "blind": everything_but("blind", BLIND)}
    for case in CASES:
        for need in case.needs:
            user = f"without-{name_of(need)}"
            found[user] = everything_but(user, need)
        for rights in itertools.product(*case.needs):
            user = f"with-{name_of(rights)}"
            found[user] = [acl_for(allow, user, right) for right in rights]
    return found


@functools.cache
def internal_request(name):
    """Klamm's own definition, in the form of Kafka's."""

    def span(versions):
        return range(versions.low, versions.high + 1)

    def convert(field):
        children = tuple(map(convert, field.fields or ()))
        shape = (field.type, field.is_array, span(field.versions), span(field.nullable))
        return codec.Field(field.name, *shape, range(100), None, range(0), field.default, children)

    files = (ROOT / "schema/klamm").glob("*.schema")
    (found,) = (m for file in files for m in notation.read(file) if m.name == f"{name}_request")
    fields = tuple(map(convert, found.fields))
    return codec.Message(name, found.key, span(found.versions), span(found.flexible), fields)


def encode(client, api, version, body):
    """The frame, and a function that reads its reply."""
    if not api.is_internal:
        request = client.encode(api.title, version, body)
        return request.frame, lambda: client.receive(request)
    message = internal_request(api.name)
    header = {"request_api_key": message.api_key, "request_api_version": version}
    payload = codec.message("RequestHeader").encode(2, header) + message.encode(version, body)
    # Each of their replies starts with its code.
    return frame(payload), lambda: {
        "error_code": struct.unpack_from(">5xh", client.receive_payload())[0]
    }


def codes_in(value):
    if isinstance(value, list):
        return {code for item in value for code in codes_in(item)}
    if not isinstance(value, dict):
        return set()
    own = {item for key, item in value.items() if key.endswith("error_code") and item}
    return own | codes_in(list(value.values()))


class Walk:
    def __init__(self, node, security):
        self.node, self.security = node, security
        self.admin = node.client()
        self.clients = {}
        grant(self.admin, *itertools.chain(*callers().values()))
        self.topic = self.new_topic()
        for key_type in (0, 1):
            for index in range(20):  # So that each of the coordinators' partitions is loaded.
                Routes(node).coordinator(f"key-{index}", key_type)
        offsets = self.names().offsets()
        assert not codes_in(
            self.admin.call("OffsetCommit", group_id=PREFIX + "with-offsets", topics=offsets)
        )
        shared = ShareGroup(node, PREFIX + "shared")
        wait_until(
            lambda: not codes_in(shared.alter_offsets(self.topic, {0: 0})),
            "a share group's offsets",
        )

    def new_topic(self):
        return self.admin.create_topic(name=unique_name(PREFIX))

    def names(self, topic=None):
        return Names(topic or self.topic, unique_name(PREFIX), unique_name(PREFIX))

    def address(self, listener):
        return self.node.address if listener == "BROKER" else self.node.controller_address

    def ask(self, user, listener, api, version, body):
        """The request's frame, and the reply."""
        if (user, listener) not in self.clients:
            login = self.security.login(SASL, user)
            self.clients[user, listener] = self.node.client(login, self.address(listener))
        client = self.clients[user, listener]
        sent, receive = encode(client, api, version, body)
        client.send_bytes(sent)
        return sent, receive()


@pytest.fixture(scope="module")
def walk(program, tmp_path_factory, security):
    users = [ADMIN, *callers()]
    with guarded_node(program, tmp_path_factory.mktemp("walk"), security, users) as node:
        yield Walk(node, security)


def each_api(apis):
    own = pytest.mark.klamm_only("a request between Klamm's nodes")
    return pytest.mark.parametrize(
        "api", [pytest.param(api, id=api.title, marks=[own] * api.is_internal) for api in apis]
    )


def ways_to_ask(api, case):
    listeners = [listener for listener in api.listeners if listener in case.listeners]
    versions = [version for version in api.versions if version in case.versions]
    return list(itertools.product(listeners, versions))


def expect_refusals(walk, api, case):
    for listener, version in ways_to_ask(api, case):
        lacking = [(f"without-{name_of(need)}", need) for need in case.needs]
        for user, need in [("nobody", case.needs[0]), *lacking]:
            _, reply = walk.ask(user, listener, api, version, case.body(walk.names()))
            assert codes_in(reply) == {case.refusal_for(need)}, (user, listener, version, reply)


def expect_service(walk, api, case):
    listener, version = ways_to_ask(api, case)[-1]
    for rights in itertools.product(*case.needs):
        names = walk.names(walk.new_topic() if case.uses_up_topic else None)
        _, reply = walk.ask(f"with-{name_of(rights)}", listener, api, version, case.body(names))
        assert not codes_in(reply) & set(REFUSALS.values()), (rights, reply)


def expect_no_leak(walk, api, case):
    """A reply has neither a name nor an id that was not sent, and is the same for no topic."""
    names = walk.names()
    name, topic_id = names.topic.name, names.topic.id
    missing = Topic(unique_name(PREFIX), uuid.uuid4())
    for listener, version in ways_to_ask(api, case):
        sent, reply = walk.ask("blind", listener, api, version, case.body(names))
        assert name.encode() in sent or name not in repr(reply), version
        assert topic_id.bytes in sent or str(topic_id) not in repr(reply), version
        if name.encode() in sent:
            body = case.body(dataclasses.replace(names, topic=missing))
            _, other = walk.ask("blind", listener, api, version, body)
            assert repr(other).replace(missing.name, name) == repr(reply), version


@each_api(api for api in APIS if api.title not in BEFORE_LOGIN | FILTERED)
def test_an_api_serves_only_those_who_have_its_rights(walk, api):
    cases = [case for case in CASES if case.api == api.title]
    assert cases, f"say in CASES which rights {api.title} needs"
    for case in cases:
        if case.kafka_fails and not walk.node.is_klamm:
            continue
        expect_refusals(walk, api, case)
        is_about_topic = any(kind == Kind.TOPIC for need in case.needs for kind, _ in need)
        if is_about_topic and (walk.node.is_klamm or not case.kafka_leaks):
            expect_no_leak(walk, api, case)
        expect_service(walk, api, case)
    walk.node.check()


@pytest.mark.parametrize("after_handshake", [False, True])
def test_nothing_else_is_served_before_logging_in(walk, after_handshake):
    asked = []
    for api in APIS:
        if api.title in BEFORE_LOGIN or (api.is_internal and not walk.node.is_klamm):
            continue
        case = next((case for case in CASES if case.api == api.title), Case(api.title, []))
        for listener in api.listeners:
            client = walk.node.client(address=walk.address(listener))
            if after_handshake:
                assert not codes_in(client.call("SaslHandshake", mechanism="PLAIN"))
            sent, receive = encode(client, api, api.versions[-1], case.body(walk.names()))
            client.send_bytes(sent)
            asked.append((api, client, receive))
    for api, client, receive in asked:
        if not client.is_closed_without_reply():
            # Kafka refuses in the API's own form, which for some has no room for a code.
            assert not walk.node.is_klamm and after_handshake, api.title
            assert codes_in(receive()) <= {Code.ILLEGAL_SASL_STATE}, api.title
        client.close()
