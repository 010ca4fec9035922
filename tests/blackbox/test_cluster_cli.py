"""`klamm cluster describe` and `can-stop`, and our own clients through changes of leader."""

import json
import signal

import pytest

from harness.cli import Cli, properties
from harness.wait import wait_for_value, wait_until


@pytest.fixture
def cli_of(pytestconfig):
    return lambda address: Cli(pytestconfig.getoption("klamm").resolve(), address)


def problems(cli, *words):
    done = cli.run("cluster", "can-stop", *words, "--json", status=1)
    answer = json.loads(done.stdout)
    assert answer["can_stop"] is False
    return [each["message"] for each in answer["problems"]]


def elect_unclean(cluster, topic):
    wanted = [{"topic": topic.name, "partitions": [0]}]
    cluster.call("ElectLeaders", election_type=1, topic_partitions=wanted, timeout_ms=30_000)


def test_describe_and_can_stop_follow_a_cluster_as_its_brokers_go_and_return(new_cluster, cli_of):
    cluster = new_cluster(brokers=3, controllers=1, racks="aab").start()
    cli = cli_of(cluster[1].address)
    safe = cluster.create_topic({"min.insync.replicas": 2}, assignment=[[1, 2, 3]], name="safe")
    described = cli.json("cluster", "describe")
    assert (described["controller"], described["quorum_problem"]) == (101, None)
    assert described["voters"] == [{"id": 101, "in_sync": True}]
    assert [
        (each["id"], f"{each['host']}:{each['port']}", each["rack"], each["leaders"])
        for each in described["brokers"]
    ] == [(node.id, node.address, "aab"[node.id - 1], node.id == 1) for node in cluster.brokers]
    assert described["unhealthy_partitions"] == []
    assert cli.lines("cluster", "can-stop", 3) == [b"It is safe to stop node 3."]
    assert cli.json("cluster", "can-stop", "--rack", "b")["nodes"] == [3]
    too_few = "safe-0 would have 1 of 3 replicas in sync, and needs 2"
    assert problems(cli, "--rack", "a") == problems(cli, 2, 3) == [too_few]
    assert problems(cli, 101) == ["the quorum would have 0 of 1 voters, and needs 1"]
    assert "has no node 7" in cli.error("cluster", "can-stop", 7)
    assert "the racks are a, b" in cli.error("cluster", "can-stop", "--rack", "c")

    lone = cluster.create_topic(assignment=[[3]], name="lone")
    cluster.create_topic({"min.insync.replicas": 3}, assignment=[[1, 3]], name="pair")
    assert problems(cli, 3) == [
        "lone-0 would have 0 of 1 replicas in sync, and needs 1",
        "pair-0 would have 1 of 2 replicas in sync, and needs 2",
    ]
    cluster[3].stop()
    cluster.wait_for_leader(lone, None)
    cluster.wait_for_isr(safe, [1, 2])
    cluster.wait_for_brokers([1, 2])
    described = cli.json("cluster", "describe")
    assert [each["fenced"] for each in described["brokers"]] == [False, False, True]
    counts = {"total": 3, "under_replicated": 3, "under_minimum": 2, "offline": 1}
    assert described["partitions"] == counts
    assert [
        (each["topic"], each["state"], each["leader"], each["offline_replicas"])
        for each in described["unhealthy_partitions"]
    ] == [
        ("lone", "offline", None, [3]),
        ("pair", "under-minimum", 1, [3]),
        ("safe", "under-replicated", 1, [3]),
    ]
    rows = [line.decode().split() for line in cli.lines("cluster", "describe")]
    assert ["3", cluster[3].address, "b", "fenced", "0", "3"] in rows
    assert ["safe", "0", "under-replicated", "1", "1,2,3", "1,2", "3"] in rows

    assert cli.json("cluster", "can-stop", 3)["can_stop"] is True
    assert too_few in cli.error("cluster", "can-stop", 2, "--timeout", 0)
    with cli.start("cluster", "can-stop", 2, "--wait") as waiting:
        cluster.start()
        assert waiting.stdout.read() == b"It is safe to stop node 2.\n"
        assert cluster.isr_of(safe, via=cluster[1]) == {1, 2, 3}


def test_can_stop_counts_the_voters_and_both_verbs_work_with_the_quorum_down(new_cluster, cli_of):
    cluster = new_cluster(combined=3).start()
    cli = cli_of(cluster[1].address)
    cli.run("cluster", "can-stop", 2, "--wait")
    cluster[3].kill()

    def voters():
        return [each["in_sync"] for each in cli.json("cluster", "describe")["voters"]]

    wait_for_value(voters, [True, True, False])
    assert problems(cli, 2) == ["the quorum would have 1 of 3 voters, and needs 2"]
    cli.run("cluster", "can-stop", 3)

    cluster[2].kill()
    quick = properties({"default.api.timeout.ms": 1500})
    wait_until(lambda: cli.json("cluster", "describe", *quick)["quorum_problem"], "no controller")
    text = cli.run("cluster", "describe", *quick).stdout.decode()
    assert "none answers" in text
    assert cluster[1].address in text
    assert "no controller answers" in problems(cli, 1, *quick)[0]


@pytest.mark.parametrize("fault", ["kill", pytest.param("pause", marks=pytest.mark.full)])
def test_produce_and_consume_carry_on_when_their_only_bootstrap_broker_and_leader_goes(
    cluster, cli_of, fault
):
    topic = cluster.create_topic({"min.insync.replicas": 2}, assignment=[[1, 2, 3], [2, 3, 1]])
    cli = cli_of(cluster[1].address)
    quick = properties({"request.timeout.ms": 3000, "session.timeout.ms": 6000})
    lines = [b"%d:%d\n" % (index, index) for index in range(400)]
    reading = ("consume", topic.name, "--from-beginning", "--group", "g", "-k", ":", "-n", 400)
    with (
        cli.start("produce", topic.name, "-k", ":", *quick) as producer,
        cli.start(*reading, *quick) as consumer,
    ):
        producer.stdin.write(b"".join(lines[:200]))
        seen = [consumer.stdout.readline() for _ in range(200)]
        coordinator = cluster.coordinator_of("g")
        getattr(cluster[1], fault)()
        producer.stdin.write(b"".join(lines[200:]))
        producer.stdin.close()
        seen += consumer.stdout.readlines()
    # A member that has lost its coordinator may be given again what it had not yet committed.
    if coordinator is not cluster[1]:
        assert sorted(seen) == sorted(lines)
    stored = cli_of(cluster[2].address).lines("consume", topic.name, "--until-end", "-k", ":")
    assert sorted(stored) == sorted(line.strip() for line in lines)


def test_consume_goes_back_to_where_an_unclean_election_cut_the_log(cluster, cli_of):
    topic = cluster.create_topic(assignment=[[1, 2]])
    kept = cluster.produce(topic, 2)
    cluster[2].stop()
    lost = cluster.produce(topic, 3)
    with cli_of(cluster[3].address).start("consume", topic.name, "--from-beginning") as consumer:
        assert [consumer.stdout.readline().strip() for _ in range(5)] == kept + lost
        consumer.send_signal(signal.SIGSTOP)
        cluster[1].stop()
        cluster.start(cluster[2])
        elect_unclean(cluster, topic)
        other = cluster.produce(topic, 10)
        consumer.send_signal(signal.SIGCONT)
        assert consumer.stdout.readline().strip() == other[0]
        consumer.terminate()
