"""Bytes of records in /metrics, by the reader's rack and the broker's."""

import re

import pytest

from harness.batches import build
from harness.client import fetch_topic, succeeded
from harness.metrics import samples

pytestmark = pytest.mark.klamm_only("Kafka has no /metrics")


def traffic(node, name):
    pattern = re.compile(rf'klamm_{name}_bytes_total{{broker_rack="(.*)",reader_rack="(.*)"}}')
    return {
        found.groups(): size
        for series, size in samples(node.ready["http"]).items()
        if (found := pattern.fullmatch(series))
    }


def test_fetched_and_replicated_bytes_are_counted_by_rack(new_cluster):
    settings = {"http.listener": "127.0.0.1:0"}
    cluster = new_cluster(combined=1, brokers=2, racks="aba", settings=settings).start()
    topic = cluster.create_topic(assignment=[[1, 2, 3]])
    client = cluster[1].client()
    batches = [build([b"small"]), build([b"x" * 500_000])]  # The second goes by sendfile.
    for batch in batches:
        succeeded(client.produce(topic, batch))
    size = sum(map(len, batches))
    for version, rack in [(11, "b"), (17, "b"), (17, "a"), (17, ""), (10, "too-old-to-send")]:
        client.call("Fetch", version, rack_id=rack, topics=[fetch_topic(topic, {0: 0})])
    client.call("Fetch", rack_id="read-nothing", topics=[fetch_topic(topic, {0: 2})])

    expected = {("a", "a"): size, ("a", "b"): 2 * size, ("a", ""): 2 * size}
    assert traffic(cluster[1], "fetched") == expected
    assert traffic(cluster[1], "replicated") == {("a", "a"): size, ("a", "b"): size, ("a", ""): 0}
    assert traffic(cluster[2], "replicated") == {("b", ""): 0}
