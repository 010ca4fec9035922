"""`klamm placement`, which works against Kafka too."""

import json
import signal
import subprocess

import pytest

from harness.batches import build
from harness.cli import Cli
from harness.client import BROKER, TIMEOUT_MS, TOPIC, succeeded
from harness.placement import layout, leader_counts, replica_counts
from harness.steering import reassignments
from harness.wait import PATIENCE_S, wait_for_value, wait_until

own_words = pytest.mark.klamm_only("it does not depend on the broker")


@pytest.fixture
def klamm(pytestconfig):
    return pytestconfig.getoption("klamm").resolve()


@pytest.fixture(scope="module")
def shared_layout():
    return {"combined": 1, "brokers": 3, "racks": "aabc"}


@pytest.fixture
def cluster(shared_cluster):
    names = [topic.name for topic in shared_cluster.call("Metadata", topics=None).topics]
    shared_cluster.call("DeleteTopics", 5, topic_names=names, timeout_ms=TIMEOUT_MS)
    shared_cluster.settle()
    return shared_cluster


@pytest.fixture
def cli(klamm, cluster):
    return Cli(klamm, cluster[1].address)


def plan_of(*steps):
    partitions = [
        {"topic": name, "partition": index, "replicas": ids} for name, index, ids in steps
    ]
    return json.dumps({"version": 1, "partitions": partitions}, indent=1).encode()


def throttles(cluster, topic):
    client = cluster[1].client()
    rate = client.configs(BROKER, "1").get("leader.replication.throttled.rate")
    listed = client.configs(TOPIC, topic.name)["follower.replication.throttled.replicas"].value
    return (rate.value if rate and rate.config_source == 2 else None), listed


def test_report_shows_loads_skew_and_what_a_racks_loss_would_take_down(cluster, cli):
    cluster.create_topic({"min.insync.replicas": 2}, assignment=[[1, 2, 3], [1, 3, 4]], name="t")
    lone = cluster.create_topic(assignment=[[1, 2]], name="lone")
    cluster.produce(lone, 100)
    size = cluster[1].segments("lone")[0].stat().st_size
    report = cli.json("placement", "report")
    columns = ("id", "rack", "replicas", "leaders", "bytes")
    assert [tuple(each[key] for key in columns) for each in report["brokers"]] == [
        (1, "a", 3, 3, size),
        (2, "a", 2, 0, size),
        (3, "b", 2, 0, 0),
        (4, "c", 1, 0, 0),
    ]
    columns = ("rack", "brokers", "replicas", "bytes", "offline_if_lost", "under_minimum_if_lost")
    assert [tuple(each[key] for key in columns) for each in report["racks"]] == [
        ("a", 2, 5, 2 * size, 1, 1),
        ("b", 1, 2, 0, 0, 0),
        ("c", 1, 1, 0, 0, 0),
    ]
    assert report["skew"]["replicas"] == {"least": 1, "most": 3, "spread": 2, "most_over_mean": 1.5}
    assert report["at_risk"] == [
        {"topic": "lone", "partition": 0, "rack": "a", "effect": "offline"},
        {"topic": "t", "partition": 0, "rack": "a", "effect": "under-minimum"},
    ]
    assert b"1 offline, 1 under their minimum" in cli.run("placement", "report").stdout

    before = layout(cluster)
    words = ("--topics=4", "--partitions=2", "--replication-factor=1")
    striped, balanced = cli.json("placement", "simulate", *words)
    assert (striped["placer"], balanced["placer"]) == (
        "StripedReplicaPlacer",
        "BalancedReplicaPlacer",
    )
    assert [each["replicas"] for each in balanced["brokers"]] == [4, 4, 4, 4]
    assert layout(cluster) == before


def test_plans_balance_drain_and_change_the_replication_factor(cluster, cli):
    topic = cluster.create_topic(assignment=[[1, 3]] * 8)
    values = cluster.produce(topic, 100)

    def plan_and_apply(*words):
        before, planned = layout(cluster), cli.run("placement", "plan", *words)
        assert layout(cluster) == before
        done = cli.run("placement", "apply", "-", stdin=planned.stdout)
        assert b"[" + b"#" * 30 + b"]" in done.stderr
        assert cli.json("placement", "plan", *words) == {"version": 1, "partitions": []}
        return planned.stderr.decode()

    assert "8 replicas are copied" in plan_and_apply()
    assert replica_counts(cluster) == {1: 4, 2: 4, 3: 4, 4: 4}
    wait_for_value(lambda: leader_counts(cluster), {1: 2, 2: 2, 3: 2, 4: 2})
    assert "8 replicas are copied" in plan_and_apply("--replication-factor", 3)
    assert replica_counts(cluster) == {1: 4, 2: 4, 3: 8, 4: 8}
    assert "would go from 3 racks to 2" in cli.error("placement", "plan", "--drain", 4)
    assert "4 replicas are copied" in plan_and_apply("--drain", 1)
    assert replica_counts(cluster) == {2: 8, 3: 8, 4: 8}
    assert cluster.consume_all(topic) == values
    wait_for_value(lambda: throttles(cluster, topic), (None, ""))


def test_apply_is_throttled_and_can_be_interrupted_resumed_and_cancelled(cluster, cli, tmp_path):
    topic = cluster.create_topic(assignment=[[1]] * 3)
    client = cluster[1].client()
    for _ in range(30):
        succeeded(client.produce(topic, build([bytes(900_000)]), 1))
    path = tmp_path / "plan.json"
    path.write_bytes(plan_of(*((topic.name, index, [2]) for index in range(3))))

    def start_and_interrupt():
        command = cli.command("placement", "apply", path, "--throttle=1000", "--max-moves=1")
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            wait_for_value(lambda: reassignments(cluster, topic), {1: ([2, 1], [2], [1])})
            wait_for_value(lambda: throttles(cluster, topic), ("1000", "1:2"))
            process.send_signal(signal.SIGINT)
            assert b"run this again to resume" in process.communicate(timeout=PATIENCE_S)[1]
        assert process.returncode == 1

    start_and_interrupt()
    assert cli.json("placement", "apply", path, "--cancel") == {
        "partitions": 3,
        "done": 1,
        "cancelled": 1,
    }
    wait_for_value(
        lambda: (replica_counts(cluster), throttles(cluster, topic)), ({1: 2, 2: 1}, (None, ""))
    )

    start_and_interrupt()
    assert cli.json("placement", "apply", path, "--throttle=0")["done"] == 3
    wait_for_value(
        lambda: (replica_counts(cluster), throttles(cluster, topic)), ({2: 3}, (None, ""))
    )
    assert len(cluster.consume_all(topic, 1)) == 30


@own_words
def test_a_plan_is_checked_whole_before_anything_moves(cluster, cli):
    cluster.create_topic(assignment=[[1, 3], [1, 3]], name="t")
    before, good = layout(cluster), ("t", 0, [2, 3])
    for plan, problem in [
        (b"", "-:1: "),
        (b'{"version": 2, "partitions": []}', 'expected {"version": 1'),
        (plan_of(good, ("t", -1, [1])), 'entry 2 of "partitions"'),
        (plan_of(good, ("t", 1, [])), "must list 1 to"),
        (plan_of(good, ("t", 1, [2, 2])), "has broker 2 twice"),
        (plan_of(good, good), "t-0: the plan has it twice"),
        (plan_of(good, ("t", 2, [1])), "t-2: there is no such partition"),
        (plan_of(good, ("t", 1, [9, 3])), "broker 9 is down, cordoned or unknown"),
        (plan_of(good, ("t", 1, [1, 2])), "t-1: it would go from 2 racks to 1"),
        (plan_of(good).replace(b'"replicas"', b'"log_dirs": ["/a"], "replicas"'), "names a folder"),
    ]:
        assert problem in cli.error("placement", "apply", "-", stdin=plan)
    assert "no broker 9" in cli.error("placement", "plan", "--drain", 9)
    assert "only 4 brokers" in cli.error("placement", "plan", "--replication-factor", 5)
    assert layout(cluster) == before


@own_words
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_may_be_saved_as_windows_saves_it(cluster, cli, encoding):
    cluster.create_topic(assignment=[[1, 3]], name="t")
    text = plan_of(("t", 0, [3, 2])).decode().replace("\n", " \r\n")
    cli.run("placement", "apply", "-", stdin=text.encode(encoding))
    wait_for_value(lambda: layout(cluster), {("t", 0): [3, 2]})


@own_words
def test_a_plan_leaves_a_broker_that_is_down_alone_unless_it_is_drained(cluster, cli):
    topic = cluster.create_topic(assignment=[[1, 3], [4, 2]])
    cluster[4].kill()
    cluster.wait_for_leader(topic, cluster[2], 1)
    assert cli.json("placement", "plan")["partitions"] == []
    cli.run("placement", "apply", "-", stdin=cli.run("placement", "plan", "--drain=4").stdout)
    wait_until(lambda: 4 not in replica_counts(cluster), "broker 4 to have nothing")


@own_words
def test_apply_gives_up_when_a_broker_that_it_waits_for_goes_down(cluster, cli, tmp_path):
    topic = cluster.create_topic(assignment=[[1]])
    for _ in range(5):
        succeeded(cluster[1].client().produce(topic, build([bytes(900_000)])))
    path = tmp_path / "plan.json"
    path.write_bytes(plan_of((topic.name, 0, [4])))
    command = cli.command("placement", "apply", path, "--throttle=1")
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_until(lambda: reassignments(cluster, topic), "the move to start")
        cluster[4].kill()
        assert b"waits for broker 4, which is down" in process.communicate(timeout=PATIENCE_S)[1]
    assert cli.json("placement", "apply", path, "--cancel")["cancelled"] == 1


@own_words
def test_simulate_compares_placers_on_a_described_cluster(klamm):
    def simulate(*words, status=0):
        done = subprocess.run(
            [klamm, "placement", "simulate", *words], capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    uneven = ("--racks=a=4,b=2,c=1", "--topics=300", "--partitions=3", "--json")
    striped, balanced = json.loads(simulate(*uneven))
    assert striped["leaders"]["spread"] > 200
    assert (balanced["replicas"]["spread"], balanced["leaders"]["spread"]) == (675, 1)
    _, by_broker = json.loads(simulate(*uneven, "--setting=replica.placer.priority=broker"))
    assert (by_broker["replicas"]["spread"], by_broker["in_one_rack"]) == (1, 0)
    assert "300 to 300" in simulate("--brokers=6", "--racks=a,b,c").splitlines()[2]
    assert "BalancedReplicaPlacer, or the path" in simulate(
        "--brokers=3", "--placer=Best", status=1
    )
    assert "only 2 brokers" in simulate("--brokers=2", "--replication-factor=3", status=1)
    assert "no built-in" in simulate("--brokers=2", "--setting=replica.placer.x=1", status=2)
    assert "--racks is 'a=0'" in simulate("--racks=a=0", status=2)
