"""The console on a large cluster. With -s, it prints the figures of docs/console.md."""

import statistics
import time

import pytest

from harness.connect import http_request
from harness.console import LISTENER, Visitor
from harness.groups import Group
from harness.processes import thread_names
from harness.racked_members import ConsumerMember, settle
from harness.wait import wait_until

pytestmark = [pytest.mark.klamm_only("Kafka has no console"), pytest.mark.full]

PAGES = ["/", "/plan?drain=4", "/topics", "/topics?page=200", "/topics?q=0999", "/topic?name=wide"]
PAGES += ["/records?topic=wide", "/groups", "/group?id=wide", "/connectors"]


@pytest.mark.timeout(900)
def test_pages_stay_whole_and_small_with_10000_topics(new_cluster):
    settings = LISTENER | {"http.console.session.timeout.ms": 3000, "num.network.threads": None}
    settings |= {"offsets.topic.num.partitions": 4, "offsets.topic.replication.factor": 1}
    cluster = new_cluster(
        controllers=1, brokers=4, racks="abca", settings=settings, base_settings={}
    ).start()
    for first in range(0, 10_000, 500):
        specs = [
            {"name": f"topic-{number:05}", "num_partitions": 1, "replication_factor": 3}
            for number in range(first, first + 500)
        ]
        cluster.call("CreateTopics", topics=specs, timeout_ms=60_000)
    wide = cluster.create_topic(name="wide", partitions=500)
    cluster.settle()
    cluster.wait_until_in_sync()
    cluster.produce(wide, 1000)
    for number in range(199):
        Group(cluster.coordinator_of(f"g{number}"), f"g{number}").commit(wide, number)
    group = Group(cluster.coordinator_of("wide"), "wide")
    for partition in range(500):
        group.commit(wide, 0, partition)
    settle([ConsumerMember(group, wide, rack) for rack in "abc"], 500)

    node, visitor = cluster[1], Visitor(cluster[1])
    before = node.memory_bytes()
    for target in PAGES:
        page = visitor.read(target)
        assert page.texts("gaps") == [] and len(page.source) < 150_000, target
        times = []
        for _ in range(5):
            began = time.monotonic()
            http_request(visitor.address, "GET", target)
            times.append(time.monotonic() - began)
        print(f"{target}: {statistics.median(times) * 1000:.0f} ms, {len(page.source)} bytes")
    assert visitor.read("/topics", page=200).column("Topic")[-1] == "topic-09999"
    during = node.memory_bytes()
    wait_until(lambda: "klamm-console" not in thread_names(node.pid), "the session to end")
    print("bytes held before, during and after:", before, during, node.memory_bytes())
