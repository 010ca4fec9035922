"""/metrics, /healthz and /readyz on nodes and workers, and `klamm cluster top`."""

import contextlib
import http.client
import json
import re
import subprocess

import pytest

from harness.batches import build
from harness.cli import Cli
from harness.client import fetch_topic, succeeded
from harness.connect import file_source, http_request
from harness.groups import Group
from harness.kafka import ROOT
from harness.metrics import metric, samples
from harness.modern_groups import ACCEPT, REJECT, RELEASE, ShareGroup
from harness.steering import SAFE_DOWNGRADE, update_features
from harness.wait import wait_for_value, wait_until

HTTP = {"http.listener": "127.0.0.1:0"}
ours = pytest.mark.klamm_only("Kafka has no such pages or request")


def get(address, path):
    reply = http_request(address, "GET", path, None, {})
    return reply.status, reply.body.decode()


def check_page(address, heading):
    """Prometheus accepts it, and it has just the metrics of the manual's table."""
    page = get(address, "/metrics")[1]
    subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)
    section = (ROOT / "docs/monitoring.md").read_text().split(f"\n## {heading}\n")[1]
    rows = re.findall(r"^\| (`.*?) \| (\w+) \|", section.split("\n## ")[0], re.M)
    listed = {name: kind for names, kind in rows for name in re.findall(r"`(\w+)", names)}
    assert dict(re.findall(r"^# TYPE (\w+) (\w+)$", page, re.M)) == listed


@ours
def test_a_nodes_page_is_valid_and_is_the_manuals(new_node):
    node = new_node(HTTP).start()
    client = node.client()
    topic = client.create_topic()
    for _ in range(3):
        client.append(topic, [b"x"])
    assert Group(node, 'a"\\b').commit(topic, 1) == 0
    check_page(node.ready["http"], "A node's metrics")
    found = samples(node.ready["http"])
    assert found[f'klamm_group_lag_records{{group="a\\"\\\\b",topic="{topic.name}"}}'] == 2
    assert found["klamm_placer_seconds_count"] == 2  # With the topic of offsets.
    series = 'klamm_request_seconds_count{api="Produce"}'
    wait_for_value(lambda: samples(node.ready["http"])[series], 3)


@ours
def test_a_workers_page_is_valid_and_has_its_tasks(broker, new_worker, topic, tmp_path):
    worker = new_worker(broker.address).start()
    name = worker.create(file_source(tmp_path / "in", topic.name))
    check_page(worker.id, "A worker's metrics")
    assert (get(worker.id, "/healthz"), get(worker.id, "/readyz")[0]) == ((200, "ok\n"), 200)
    worker.pause_connector(name)
    assert {series for series in samples(worker.id) if "_connect_" in series} == {
        f'klamm_connect_connector_state{{connector="{name}",state="PAUSED"}}',
        f'klamm_connect_task_state{{connector="{name}",state="PAUSED",task="0"}}',
    }


@ours
def test_probes_need_no_login_and_answer_before_there_is_a_controller(new_cluster):
    cluster = new_cluster(combined=1, brokers=1)
    node = cluster[2]
    port = node.reserve_port()
    address = f"127.0.0.1:{port.number}"
    (node.folder / "users").write_text("a=b\n")
    node.settings |= {"http.listener": address, "http.basic.auth.file": str(node.folder / "users")}
    node.launch()

    def says_what_it_waits_for():
        try:
            status, body = get(address, "/readyz")
        except OSError:
            return False
        return status == 503 and "waiting for a controller" in body

    wait_until(says_what_it_waits_for, "an answer")
    assert get(address, "/healthz") == (200, "ok\n")
    assert [get(address, path)[0] for path in ("/metrics", "/healthz/../metrics")] == [401, 401]
    cluster[1].start()
    node.wait_until_ready()
    assert get(address, "/readyz") == (200, "ready\n")
    cluster[1].kill()
    assert get(address, "/healthz") == (200, "ok\n")
    node.kill()


@ours
def test_lag_and_health_across_a_cluster(new_cluster):
    cluster = new_cluster(combined=1, brokers=2, settings=HTTP).start()
    spread = cluster.create_topic(assignment=[[1], [2], [3]])
    for partition, count in enumerate((10, 20, 30)):
        cluster.append(spread, partition, build([b"x"] * count))
    coordinator = cluster.coordinator_of("g")
    group = Group(coordinator, "g")
    assert [group.commit(spread, 4, partition) for partition in range(3)] == [0, 0, 0]
    labels = f'{{group="g",topic="{spread.name}"}}'
    found = samples(coordinator.ready["http"])
    names = ("lag_records", "max_lag_records", "committed_records", "has_members")
    assert [found[f"klamm_group_{name}{labels}"] for name in names] == [48, 26, 12, 0]

    gone = cluster[3] if coordinator.id != 3 else cluster[2]
    leader = cluster[5 - gone.id]
    shared = cluster.create_topic(assignment=[[leader.id, gone.id]])
    cluster.stop(gone)
    cluster.wait_for_isr(shared, [leader])
    wait_for_value(lambda: samples(leader.ready["http"])["klamm_offline_partitions"], 1)
    assert samples(leader.ready["http"])["klamm_under_replicated_partitions"] >= 1
    found = samples(coordinator.ready["http"])
    assert found['klamm_group_lags_omitted{reason="no_leader"}'] == 1
    assert f"klamm_group_lag_records{labels}" not in found

    leader.pause()
    gone.start()
    status, body = get(gone.ready["http"], "/readyz")
    leader.resume()
    assert status == 503 and "replicas to catch up" in body
    wait_for_value(lambda: get(gone.ready["http"], "/readyz"), (200, "ready\n"))


@ours
def test_a_share_groups_lag_is_what_it_has_not_finished(new_node):
    node = new_node(HTTP).start()
    topic = node.client().create_topic()
    group = ShareGroup(node)
    group.configure({"share.auto.offset.reset": "earliest"})
    group.client.append(topic, [b"x"] * 10)
    session = group.session(topic)
    session.acquire(10)
    assert session.acknowledge((0, 2, ACCEPT), (3, 3, RELEASE), (6, 7, REJECT)) == 0
    assert group.progress(topic) == (3, 5)
    found = {name: lag for name, lag in samples(node.ready["http"]).items() if group.name in name}
    assert found == {
        f'klamm_share_group_lag_records{{group="{group.name}",topic="{topic.name}"}}': 5
    }


@ours
def test_scrapes_beyond_eight_are_refused_while_a_leader_holds_those_up(new_cluster):
    settings = HTTP | {"broker.session.timeout.ms": 60_000}
    cluster = new_cluster(combined=1, brokers=2, settings=settings).start()
    coordinator = cluster.coordinator_of("g")
    leader = cluster[3] if coordinator.id != 3 else cluster[2]
    assert Group(coordinator, "g").commit(cluster.create_topic(assignment=[[leader.id]]), 0) == 0
    leader.pause()
    with contextlib.ExitStack() as stack:
        scrapes = [http.client.HTTPConnection(coordinator.ready["http"]) for _ in range(12)]
        for scrape in scrapes:
            stack.callback(scrape.close)
            scrape.request("GET", "/metrics")
        statuses = [scrape.getresponse().status for scrape in scrapes]
    leader.resume()
    assert set(statuses) == {200, 503} and statuses.count(200) >= 8
    assert metric(coordinator, "klamm_ready") == 1


@ours
def test_only_bytes_for_another_named_rack_cross(new_node):
    node = new_node(HTTP | {"broker.rack": "a"}).start()
    client, batch = node.client(), build([b"x"])
    topic = client.create_topic()
    succeeded(client.produce(topic, batch))
    for rack in ("a", "b", "c", ""):
        client.call("Fetch", rack_id=rack, topics=[fetch_topic(topic, {0: 0})])
    found = samples(node.ready["http"])
    assert found['klamm_cross_rack_bytes_total{reader="consumer"}'] == 2 * len(batch)


@ours
def test_top_adds_up_every_brokers_clients_and_topics(new_cluster, program):
    cluster = new_cluster(combined=1, brokers=1).start()
    written, read = (cluster.create_topic(assignment=[[node]]) for node in (1, 2))
    batch = build([b"x" * 10_000])
    cluster.append(read, 0, batch)
    writer, reader = cluster[1].client(), cluster[2].client()
    writer.client_id, reader.client_id = "writer", "reader"
    cli = Cli(program.klamm, cluster[1].address)
    with cli.start("cluster", "top", "--seconds=1", "--json") as top:
        while top.poll() is None:
            succeeded(writer.produce(written, batch))
            reader.call("Fetch", topics=[fetch_topic(read, {0: 0})])
        load = json.load(top.stdout)
    clients = {row["client_id"]: row for row in load["clients"]}
    topics = {row["topic"]: row for row in load["topics"]}
    for client, topic, rate in (("writer", written, "in"), ("reader", read, "out")):
        row, key = clients[client], f"bytes_{rate}_per_second"
        expected = pytest.approx(row["requests_per_second"] * len(batch), rel=0.2)
        assert (row[key], topics[topic.name][key]) == (expected, expected)
        assert 0 < row["busy_share"] <= 1
    assert [row["user"] for row in load["users"]] == ["User:ANONYMOUS"]
    assert load["missing_brokers"] == []

    succeeded(update_features(cluster, {"klamm.version": 4}, SAFE_DOWNGRADE))
    cluster.settle()
    assert "needs klamm.version 5" in cli.error("cluster", "top")


def test_top_shows_tables_or_says_that_the_broker_is_kafka(broker, pytestconfig):
    cli = Cli(pytestconfig.getoption("klamm").resolve(), broker.address)
    if broker.is_klamm:
        headings = {line.split()[0] for line in cli.lines("cluster", "top", "-s", 1) if line}
        assert headings >= {b"CLIENT", b"USER", b"TOPIC"}
    else:
        assert "the broker is Apache Kafka" in cli.error("cluster", "top")


@ours
def test_a_measurement_does_not_hold_up_a_stop(new_node, program):
    node = new_node(HTTP).start()
    command = Cli(program.klamm, node.address).command("cluster", "top", "--seconds=60")
    with subprocess.Popen(command) as top:
        series = 'klamm_requests_total{api="MeasureLoad"}'
        wait_for_value(lambda: samples(node.ready["http"])[series], 1)
        node.stop()
        assert top.wait(30) == 1
