"""Choosing a placer, and a plug-in that works, crashes, hangs or answers wrongly."""

import json
import os
import signal

import pytest

from harness import processes
from harness.cli import Cli
from harness.client import BROKER, TIMEOUT_MS, TOPIC, RefusedError, unique_name
from harness.errors import Code
from harness.metrics import metric
from harness.placement import build_plugin, layout, leader_counts, replica_counts
from harness.refusal import refusal
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("Kafka has one placer")

NAME = "replica.placer.class.name"
MOODY = "tests/plugins/moody_placer.c"
CHOICES = "StripedReplicaPlacer, BalancedReplicaPlacer, or the path of a shared library"


class Diary:
    """What tests/plugins/moody_placer.c has been told."""

    def __init__(self, plugin, folder):
        self.path, self.gate = folder / "diary", folder / "diary.gate"
        self.settings = {NAME: str(plugin), "replica.placer.diary": str(self.path)}

    def entries(self, event=None):
        whole_lines = self.path.read_text().split("\n")[:-1]
        return [each for each in map(json.loads, whole_lines) if event in (None, each["event"])]

    def about(self, topic):
        def find():
            return [each for each in self.entries("place") if each["topic"] == topic]

        return wait_until(find, f"the placer to be asked about {topic}")[-1]


@pytest.fixture(scope="module")
def moody(tmp_path_factory):
    return build_plugin(MOODY, tmp_path_factory.mktemp("plugin"))


@pytest.fixture
def diary(moody, tmp_path):
    return Diary(moody, tmp_path)


@pytest.fixture(scope="module")
def shared_diary(moody, tmp_path_factory):
    return Diary(moody, tmp_path_factory.mktemp("diary"))


@pytest.fixture(scope="module")
def shared_layout(shared_diary):
    settings = shared_diary.settings | {"replica.placer.timeout.ms": 60_000}
    return {"controllers": 1, "brokers": 3, "racks": "abc", "settings": settings}


def creation(*names, replicas=1, **fields):
    topics = [{"name": name, "num_partitions": 2, "replication_factor": replicas} for name in names]
    return {"topics": topics, "timeout_ms": TIMEOUT_MS, **fields}


def create(via, *names, **options):
    results = {
        each.name: each for each in via.call("CreateTopics", **creation(*names, **options)).topics
    }
    return results[names[0]] if len(names) == 1 else [results[name] for name in names]


def grow(cluster, name, total):
    topics = [{"name": name, "count": total, "assignments": None}]
    return cluster.call("CreatePartitions", topics=topics, timeout_ms=TIMEOUT_MS).results[0]


# Choosing


@pytest.mark.parametrize(
    "package",
    ["", "org.apache.kafka.metadata.placement.", "org.apache.kafka.metadata.placement.internal."],
)
def test_a_built_in_goes_by_its_own_name_or_kafkas(new_node, package):
    node = new_node({NAME: f"{package}StripedReplicaPlacer"}).start()
    assert create(node.client(), "a").error_code == Code.NONE
    assert node.children() == []


@pytest.mark.parametrize(
    "name", ["", "NoSuchPlacer", "com.example.StripedReplicaPlacer", "/no/such.so"]
)
def test_an_empty_or_unknown_name_stops_start_up_with_the_choices(new_node, name):
    assert CHOICES in refusal(new_node({NAME: name}))


def test_so_does_a_library_that_is_no_plugin_of_this_release(new_node, tmp_path):
    newer = build_plugin(MOODY, tmp_path, "-DABI_VERSION=99")
    line = refusal(new_node({NAME: newer}))
    assert f"{newer}: it has ABI version 99, and this release has 1; expected {CHOICES}" in line
    nameless = build_plugin(MOODY, tmp_path, "-Dklamm_placer_entry=other")
    assert "has no function klamm_placer_entry" in refusal(new_node({NAME: nameless}))


def test_a_plugins_time_and_refusals_are_in_the_metrics(new_node, diary):
    node = new_node(diary.settings | {"http.listener": "127.0.0.1:0"}).start()
    topics = [
        {"name": name, "num_partitions": 1, "replication_factor": 1}
        for name in ("refuse-a", "fine")
    ]
    node.client().call("CreateTopics", topics=topics, timeout_ms=60_000)
    assert metric(node, "klamm_placer_seconds_count") == 1
    assert metric(node, "klamm_placer_failures_total") == 1


def test_settings_that_cannot_work_together_are_refused(new_node, diary):
    assert "it needs a diary" in refusal(new_node({NAME: diary.settings[NAME]}))
    assert "BalancedReplicaPlacer" in refusal(new_node({"replica.placer.priority": "broker"}))
    balancing = {"auto.replica.rebalance.enable": "true"}
    assert "would undo the choices" in refusal(new_node(diary.settings | balancing))
    client = new_node(diary.settings).start().client()
    with pytest.raises(RefusedError, match="would undo the choices"):
        client.set_configs(BROKER, "", balancing)


@pytest.mark.parametrize(
    ("priority", "expected"), [("rack", [6, 6, 6, 6, 12]), ("broker", [7, 7, 7, 7, 8])]
)
def test_the_balanced_placer_counts_what_brokers_have(new_cluster, priority, expected):
    settings = {NAME: "BalancedReplicaPlacer", "replica.placer.priority": priority}
    cluster = new_cluster(combined=1, brokers=4, racks="aabbc", settings=settings).start()
    cluster.client().delete_topic(cluster.create_topic(assignment=[[1, 3, 5]] * 20))
    for _ in range(12):
        cluster.create_topic()
    assert sorted(replica_counts(cluster).values()) == expected
    assert sorted(leader_counts(cluster).values()) == [2, 2, 2, 3, 3]


# A plug-in that works


def test_it_is_configured_once_and_closed_at_shutdown(new_node, diary):
    node = new_node(diary.settings | {"replica.placer.colour": "blue"}).start()
    for name in "ab":
        assert create(node.client(), name).error_code == Code.NONE
    (helper,) = node.children()
    node.stop()
    assert [each["event"] for each in diary.entries()] == ["configure", "place", "place", "close"]
    assert {each["pid"] for each in diary.entries()} == {helper}
    assert diary.entries()[0]["settings"] == diary.settings | {"replica.placer.colour": "blue"}
    assert "unknown setting" not in node.log()


def test_it_sees_the_topic_and_the_brokers_loads_as_they_change(new_cluster, diary):
    cluster = new_cluster(combined=1, brokers=2, racks="abc", settings=diary.settings).start()
    topic = cluster.create_topic({"retention.ms": 777_000_000}, replicas=2, partitions=3)
    assert [layout(cluster)[topic.name, index] for index in range(3)] == [[3, 2]] * 3
    assert grow(cluster, topic.name, 4).error_code == Code.NONE
    asked = diary.about(topic.name)
    assert (asked["spec"], asked["existing"]) == ([3, 1, 2], [3, 3, 3])
    assert asked["settings"] == {"retention.ms": "777000000"}
    assert [(each["rack"], each["load"]) for each in asked["brokers"].values()] == [
        ("a", [0, 0]),
        ("b", [3, 0]),
        ("c", [3, 3]),
    ]

    def look():
        create(cluster, "probe", validate_only=True)
        return diary.about("probe")["brokers"]

    cluster.produce(topic, 1000)
    size = sum(path.stat().st_size for path in cluster[2].segments(topic.name))
    wait_for_value(lambda: look()["2"]["bytes"], size)
    create(cluster, "first", "second")
    assert diary.about("second")["brokers"]["3"]["load"] == [6, 6]

    cluster.client().delete_topic(topic)
    cluster.client().alter_configs_or_fail(BROKER, "1", {"cordoned.log.dirs": "*"})
    cluster[2].stop()
    assert {key: (each["fenced"], each["load"]) for key, each in look().items()} == {
        "2": (1, [0, 0]),
        "3": (0, [4, 4]),
    }
    assert len(diary.entries("configure")) == 1


def test_it_places_a_topic_that_is_created_on_first_use(shared_cluster):
    name = unique_name()
    shared_cluster[1].client().metadata(name, create=True)
    wait_for_value(lambda: layout(shared_cluster).get((name, 0)), [3])


def test_it_may_choose_folders(new_node, diary):
    node = new_node(diary.settings)
    node.settings["log.dirs"] = f"{node.folder}/first,{node.folder}/second"
    client = node.start().client()
    client.create_topic(partitions=4, name="last.folder-a")
    assert [len(list(folder.glob("last.folder-a-*"))) for folder in node.log_dirs] == [0, 4]
    client.create_topic(partitions=4, name="any")
    assert [len(list(folder.glob("any-*"))) for folder in node.log_dirs] == [4, 0]


def test_the_example_pins_topics_by_prefix(new_cluster, tmp_path):
    example = build_plugin("examples/pinned_placer.c", tmp_path, "-std=c11", "-Wall", "-Werror")
    pins = {"replica.placer.pin.billing-": "1, 2", "replica.placer.pin.billing-eu-": "3"}
    cluster = new_cluster(combined=1, brokers=2, settings={NAME: example} | pins).start()
    cluster.create_topic(name="billing-us", replicas=1, partitions=4)
    assert replica_counts(cluster) == {1: 2, 2: 2}
    cluster.create_topic(name="billing-eu-west", replicas=1, partitions=2)
    cluster.create_topic(name="other", replicas=3, partitions=3)
    assert replica_counts(cluster) == {1: 5, 2: 5, 3: 5}
    refused = create(cluster, "billing-big", replicas=3)
    assert refused.error_code == Code.INVALID_REPLICATION_FACTOR
    assert "needs 3 brokers, but is pinned to 2" in refused.error_message

    words = [
        "--placer",
        example,
        "--setting",
        "replica.placer.pin.topic-=2,3",
        "--replication-factor=1",
    ]
    (outcome,) = Cli(cluster.program.klamm, cluster[1].address).json(
        "placement", "simulate", *words
    )
    assert [each["replicas"] for each in outcome["brokers"]] == [5, 305, 305]


# Faults


@pytest.mark.parametrize(
    ("mood", "fault"),
    [
        ("crash", "it crashed: its process was killed by signal 6"),
        ("few", "it has 1 partitions, not 2"),
        ("short", "partition 0 has 1 replicas, not 2"),
        ("twice", "partition 0: broker 3 is named twice"),
        ("stranger", "partition 0: broker 99 is unknown"),
        ("odd.folder", "broker 3 has no usable folder"),
    ],
)
def test_a_fault_fails_its_request_and_the_next_gets_a_fresh_process(
    shared_cluster, shared_diary, moody, mood, fault
):
    innocent, name = unique_name(), f"{mood}-a"
    for result in create(shared_cluster, innocent, name, replicas=2):
        assert result.error_code == Code.UNKNOWN_SERVER_ERROR
        assert f"the placer {moody} failed: " in result.error_message
        assert fault in result.error_message
    assert not processes.is_alive(shared_diary.about(name)["pid"])
    assert create(shared_cluster, innocent).error_code == Code.NONE
    assert len(shared_diary.about(innocent)["brokers"]) == 3
    assert (name, 0) not in layout(shared_cluster)


def test_a_leader_that_is_fenced_is_a_fault(shared_cluster):
    shared_cluster[3].stop()
    result = create(shared_cluster, unique_name(), replicas=2)
    assert "its leader, broker 3, is fenced" in result.error_message


@pytest.mark.parametrize(
    ("name", "code"),
    [("refuse-a", Code.INVALID_REPLICATION_FACTOR), ("fail-a", Code.UNKNOWN_SERVER_ERROR)],
)
def test_a_refusal_costs_only_its_own_topic(shared_cluster, shared_diary, name, code):
    other = unique_name()
    refused, created = create(shared_cluster, name, other)
    assert (refused.error_code, created.error_code) == (code, Code.NONE)
    assert "refused: not in the mood" in refused.error_message
    assert processes.is_alive(shared_diary.about(name)["pid"])


def test_the_controller_serves_everything_else_while_it_waits(shared_cluster, shared_diary):
    cluster, broker = shared_cluster, shared_cluster[1]
    topic = cluster.create_topic(assignment=[[2, 1]])
    waiting, queued = broker.client(), cluster[3].client()
    waiting.send("CreateTopics", **creation("wait-a", "wait-b"))
    shared_diary.about("wait-a")
    queued.send("CreateTopics", **creation(unique_name()))

    broker.client().alter_configs_or_fail(TOPIC, topic.name, {"retention.ms": 1_000_000})
    by_hand = {"name": "wait-b", "num_partitions": -1, "replication_factor": -1}
    by_hand["assignments"] = [{"partition_index": 0, "broker_ids": [1]}]
    assert broker.client().call("CreateTopics", topics=[by_hand]).topics[0].error_code == Code.NONE
    cluster[2].kill()
    cluster.wait_for_leader(topic, broker)
    assert not waiting.has_reply()
    assert not queued.has_reply()

    shared_diary.gate.touch()
    assert [each.error_code for each in waiting.receive().topics] == [
        Code.NONE,
        Code.TOPIC_ALREADY_EXISTS,
    ]
    assert queued.receive().topics[0].error_code == Code.NONE


def test_one_that_hangs_is_ended_at_its_deadline(new_node, diary):
    client = new_node(diary.settings | {"replica.placer.timeout.ms": 1000}).start().client()
    result = create(client, "hang-a")
    assert result.error_code == Code.UNKNOWN_SERVER_ERROR
    assert "moody_placer.so failed: it did not answer within 1000 ms" in result.error_message
    assert not processes.is_alive(diary.about("hang-a")["pid"])
    wait_for_value(lambda: create(client, unique_name()).error_code, Code.NONE)


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_one_that_hangs_neither_holds_up_nor_outlives_its_node(new_node, diary, how):
    node = new_node(diary.settings | {"replica.placer.timeout.ms": 600_000}).start()
    for name in ("hang-a", "b"):
        node.client().send("CreateTopics", **creation(name))
    helper = diary.about("hang-a")["pid"]
    getattr(node, how)()
    wait_until(lambda: not processes.is_alive(helper), "the helper to end")


def test_one_that_dies_between_requests_fails_none(new_node, diary):
    node = new_node(diary.settings).start()
    (helper,) = node.children()
    os.kill(helper, signal.SIGKILL)
    wait_until(lambda: not processes.is_alive(helper), "the helper to end")
    assert create(node.client(), "a").error_code == Code.NONE


def test_an_internal_topic_falls_back_on_the_default_placer(shared_cluster, shared_diary):
    assert shared_cluster.coordinator_of("group")
    assert shared_diary.about("__consumer_offsets")
    warning = "'__consumer_offsets' falls back on StripedReplicaPlacer, as the placer"
    assert warning in shared_cluster[101].log()


def test_a_request_outlives_the_controller_whose_placer_it_waited_for(new_cluster, diary):
    settings = diary.settings | {"replica.placer.timeout.ms": 60_000}
    cluster = new_cluster(controllers=3, brokers=1, settings=settings).start()
    first, client = cluster.active_controller(), cluster[1].client()
    client.send("CreateTopics", **creation("wait-a"))
    helper = diary.about("wait-a")["pid"]
    first.pause()
    wait_until(lambda: diary.about("wait-a")["pid"] != helper, "a successor to ask its own")
    first.resume()
    wait_until(lambda: "no longer the active controller" in first.log(), "it to resign")
    diary.gate.touch()
    assert client.receive().topics[0].error_code == Code.NONE
