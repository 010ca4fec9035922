"""flush.messages and flush.ms, seen in the broker's system calls through strace."""

import pytest

from harness.batches import build
from harness.client import produce_body, produced_partition
from harness.node import QUICK_SETTINGS, Node
from harness.wait import wait_until

SLOW_DISK = "inject=fsync,fdatasync:delay_exit=20ms"


class TracedNode(Node):
    def start_traced(self):
        self.trace_file = self.folder / "trace"
        # -D leaves the broker as our own child. LeakSanitizer cannot run under a tracer.
        strace = ["strace", "-D", "-f", "-y", "-qq", "--seccomp-bpf", "-o", str(self.trace_file)]
        strace += ["-e", "trace=fsync,fdatasync", "-e", "signal=none", "-e", SLOW_DISK]
        return self.start(wrapper=strace, env={"ASAN_OPTIONS": "detect_leaks=0"})

    def syncs(self, topic):
        """How often the topic's first segment has been synced."""
        return self.trace_file.read_text().count(f"{topic.name}-0/{0:020}.log>")


@pytest.fixture(scope="module")
def broker(program, tmp_path_factory):
    settings = dict(QUICK_SETTINGS)
    if not program.is_klamm:  # Kafka looks at flush.ms only this often, and by default never.
        settings |= {"log.flush.scheduler.interval.ms": 100, "log.flush.interval.ms": 2**62}
    with TracedNode(program, tmp_path_factory.mktemp("traced"), settings) as node:
        yield node.start_traced()


def test_by_default_no_produce_waits_for_the_disk(broker, client, topic):
    for _ in range(20):
        client.append(topic, [b"x"])
    assert broker.syncs(topic) == 0


def test_flush_messages_syncs_every_so_many_records_before_the_reply(broker, client):
    topic = client.create_topic({"flush.messages": 4})
    counts = []
    for _ in range(6):
        client.append(topic, [b"x", b"y"])
        counts.append(broker.syncs(topic))
    assert counts == [0, 1, 1, 2, 2, 3]


def test_flush_ms_syncs_a_quiet_log(broker, client):
    topic = client.create_topic({"flush.ms": 200})
    for done in range(2):
        client.append(topic, [b"x"])
        wait_until(lambda done=done: broker.syncs(topic) > done, "the timed sync")


@pytest.mark.klamm_only("Kafka syncs once for each request")
@pytest.mark.parametrize("connections", [1, 32])
def test_waiting_requests_share_a_sync(broker, client, connections):
    topic = client.create_topic({"flush.messages": 1})
    producers = [broker.client() for _ in range(connections)]
    each = 32 // connections
    body = produce_body(topic, build([b"x"]))
    requests = [[p.encode("Produce", None, body) for _ in range(each)] for p in producers]
    for producer, pipeline in zip(producers, requests, strict=True):
        producer.send_all(*pipeline)
    offsets = [produced_partition(p.receive()).base_offset for p in producers for _ in range(each)]
    assert sorted(offsets) == list(range(32))
    assert 1 <= broker.syncs(topic) <= 16
