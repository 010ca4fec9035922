"""Stock Kafka Streams, and Kafka's tools for its groups."""

import collections
import contextlib
import random
import subprocess
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from harness import kafka
from harness.client import unique_name
from harness.dumps import dump, latest_by_type
from harness.errors import Code
from harness.streams_groups import STREAMS_SETTINGS, StreamsGroup, subtopology
from harness.wait import now_ms, wait_for_value, wait_until

pytestmark = [pytest.mark.full, pytest.mark.settings(STREAMS_SETTINGS)]

SOURCE = Path(__file__).parent / "java" / "CountVisits.java"
VISIT_PARTITIONS, USER_PARTITIONS = 3, 2
REGIONS = {f"user-{i}": f"region-{i % 5}" for i in range(20)}
SESSION_MS = 4000
MAX_BACKLOG = 200
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]


@pytest.fixture(scope="module")
def classpath(tmp_path_factory):
    classes, jars = tmp_path_factory.mktemp("classes"), kafka.tool("streams-classpath").strip()
    kafka.run("javac", "-J-XX:TieredStopAtLevel=1", "-cp", jars, "-d", classes, SOURCE)
    return f"{classes}:{jars}"


class Application:
    """Instances of CountVisits, each named for its rack, with the visits that go in and the counts
    that come out."""

    def __init__(self, servers, create_topic, classpath, folder, settings):
        self.id, self.folder = unique_name("app"), folder
        self.visits, self.users, self.counts = (
            create_topic(partitions=count) for count in (VISIT_PARTITIONS, USER_PARTITIONS, 1)
        )
        settings = settings | {
            "application.id": self.id,
            "bootstrap.servers": servers,
            "statestore.cache.max.bytes": 0,  # So that every count is written.
            "commit.interval.ms": 300,
            "retry.backoff.ms": 20,
            "retry.backoff.max.ms": 200,
            "reconnect.backoff.max.ms": 200,
        }
        self.command = [*JAVA, f"-Djava.io.tmpdir={folder}", "-cp", classpath, "CountVisits"]
        self.command += [self.visits.name, self.users.name, self.counts.name]
        self.command += [f"{key}={value}" for key, value in settings.items()]
        self.instances = {}

        common = {"bootstrap.servers": servers, "log_level": 0, "reconnect.backoff.max.ms": 200}
        self.producer = Producer(common | {"enable.idempotence": True, "partitioner": "murmur2"})
        self.consumer = Consumer(common | {"group.id": "unused", "enable.auto.commit": False})
        self.consumer.assign([TopicPartition(self.counts.name, 0, 0)])
        self.random = random.Random(1)
        self.start_ms = now_ms() // 1000 * 1000
        self.sent, self.seen = collections.Counter(), collections.Counter()
        for user, region in REGIONS.items():
            self.producer.produce(self.users.name, region, user, timestamp=self.start_ms - 1)
        assert self.producer.flush(60) == 0

    def start(self, rack):
        own = [f"state.dir={self.folder / rack}", f"client.rack={rack}"]
        with (self.folder / f"{rack}.log").open("a") as log:
            self.instances[rack] = subprocess.Popen(
                [*self.command, *own, f"application.server={rack}:1"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def kill(self, rack):
        self.check()
        with self.instances.pop(rack) as instance:
            instance.kill()

    def stop(self, rack):
        self.instances[rack].communicate(timeout=60)
        assert self.instances.pop(rack).returncode == 0

    def close(self):
        for instance in self.instances.values():
            with instance:
                instance.kill()
        self.consumer.close()
        self.producer.purge()

    def check(self):
        for rack, instance in self.instances.items():
            assert instance.poll() is None, (self.folder / f"{rack}.log").read_text()[-6000:]

    def hosts(self, rack):
        """How many partitions each instance has, as this one would tell an interactive query."""
        self.check()
        print(file=self.instances[rack].stdin, flush=True)
        return self.instances[rack].stdout.readline().strip()

    def visit(self, count):
        for _ in range(count):
            user, number = self.random.choice(list(REGIONS)), self.sent.total()
            at_ms = self.start_ms + 10 * number
            self.producer.produce(self.visits.name, user, str(number), timestamp=at_ms)
            self.sent[f"{REGIONS[user]}@{at_ms // 1000 * 1000}"] += 1
        self.producer.poll(0)

    def read_counts(self):
        """Each key must count 1, 2, 3 and so on, with none missed or repeated."""
        self.check()
        for message in self.consumer.consume(1000, timeout=0.01):
            if not message.error():
                key = message.key().decode()
                self.seen[key] += 1
                assert int(message.value()) == self.seen[key] <= self.sent[key], key
        return self.seen

    def keep_busy_until(self, condition, what):
        def holds():
            if self.sent.total() - self.seen.total() < MAX_BACKLOG:
                self.visit(2)
            self.read_counts()
            return condition()

        wait_until(holds, what, timeout_s=120)

    def catch_up(self):
        """Until visits from now on have been counted. More keep coming, so work is under way."""
        self.visit(20)
        goal = self.sent.copy()
        self.keep_busy_until(lambda: self.seen >= goal, "the application to catch up")

    def finish(self):
        assert self.producer.flush(60) == 0
        wait_for_value(self.read_counts, self.sent)


@pytest.mark.parametrize("protocol", ["streams", "classic"])
def test_counts_are_exact_while_brokers_and_instances_are_killed(
    new_cluster, classpath, tmp_path, protocol
):
    groups = {
        "group.streams.session.timeout.ms": SESSION_MS,
        "group.streams.num.standby.replicas": 1,
        "group.min.session.timeout.ms": SESSION_MS,
    }
    replicas = {"default.replication.factor": 3, "min.insync.replicas": 2}
    cluster = new_cluster(combined=3, settings={**STREAMS_SETTINGS, **groups, **replicas}).start()
    settings = {
        "group.protocol": protocol,
        "processing.guarantee": "exactly_once_v2",
        "transaction.timeout.ms": 2 * SESSION_MS,
    }
    if protocol == "classic":
        settings |= {
            "session.timeout.ms": SESSION_MS,
            "heartbeat.interval.ms": 300,
            "num.standby.replicas": 1,
        }
    app = Application(
        cluster.bootstrap_servers, cluster.create_topic, classpath, tmp_path, settings
    )

    def both_run():
        return all(app.hosts(rack).count("=") == 2 for rack in ("east", "west"))

    with contextlib.closing(app):
        app.start("east")
        app.start("west")
        app.keep_busy_until(both_run, "both instances")
        app.catch_up()

        coordinator = cluster.coordinator_of(app.id)
        cluster.kill(coordinator)
        app.kill("east")
        app.start("east")
        app.catch_up()
        cluster.heal()
        app.catch_up()

        cluster.kill(next(node for node in cluster.brokers if node is not coordinator))
        app.kill("west")
        app.catch_up()
        app.finish()
        app.stop("east")
        assert app.read_counts() == app.sent


def test_an_application_runs_and_the_tool_shows_and_resets_its_group(
    broker, client, classpath, tmp_path
):
    def tool(*args):
        output = kafka.tool("streams-groups", "--bootstrap-server", broker.address, *args)
        return [line.split() for line in output.splitlines() if line.strip()]

    settings = {"group.protocol": "streams", "num.stream.threads": 2}
    app = Application(broker.address, client.create_topic, classpath, tmp_path, settings)
    group, on_group = StreamsGroup(broker, app.id), ("--group", app.id)
    with contextlib.closing(app):
        app.start("east")
        # The visits, the users, and two repartition topics that follow the users and the visits.
        wait_for_value(lambda: app.hosts("east"), "{east=10}")
        group.wait_for_state("Stable")
        assert list(group.racks().values()) == ["east", "east"]
        app.visit(60)
        app.finish()
        wait_for_value(lambda: sum(group.offsets().values()), 3 * 60 + len(REGIONS))

        assert [app.id, "Stable"] in tool("--list", "--state")
        (state,) = (row for row in tool("--describe", "--state", *on_group) if row[0] == app.id)
        assert state[-2:] == ["Stable", "2"]
        members = tool("--describe", "--members", "--verbose", *on_group)[1:]
        assert {word for row in members for word in row} >= group.member_ids()
        assert all("ACTIVE:" in row for row in members)
        lags = [row for row in tool("--describe", "--offsets", *on_group) if app.visits.name in row]
        assert sorted(row[-2:] for row in lags) == [[str(i), "0"] for i in range(VISIT_PARTITIONS)]
        app.stop("east")

    group.wait_for_state("Empty")
    visits = ("--input-topic", app.visits.name)
    tool("--reset-offsets", *on_group, *visits, "--to-earliest", "--execute")
    assert {group.offsets()[app.visits.name, i] for i in range(VISIT_PARTITIONS)} == {0}
    tool("--delete-offsets", *on_group, *visits)
    assert app.visits.name not in {name for name, _ in group.offsets()}
    changelog = client.find_topic(group.internal("counts-changelog"))
    tool("--delete", *on_group, "--delete-all-internal-topics")
    assert group.describe().error_code == Code.GROUP_ID_NOT_FOUND
    client.wait_until_gone(changelog.name)


def test_dump_log_decodes_a_streams_groups_records(broker, topic):
    group = StreamsGroup(broker)
    part = subtopology("0", topic, stores=[group.internal("changelog")])
    (member,) = group.threads(1, part, rack_id="east", process_id="p")
    found = latest_by_type(dump(broker, "__consumer_offsets", "--offsets-decoder"), group)
    assert (found[17]["epoch"], found[17]["validatedTopologyEpoch"]) == (member.epoch, 0)
    assert found[17]["lastAssignmentConfigs"] == [{"key": "num.standby.replicas", "value": "0"}]
    assert (found[19]["rackId"], found[19]["processId"]) == ("east", "p")
    assert found[20]["assignmentEpoch"] == found[22]["memberEpoch"] == member.epoch
    task = {"subtopologyId": "0", "partitions": [0]}
    assert found[21]["activeTasks"] == [task]
    assert found[22]["activeTasks"] == [task | {"assignmentEpochs": [member.epoch]}]
    assert found[22]["state"] == 1
    assert found[23]["subtopologies"][0]["sourceTopics"] == [topic.name]
