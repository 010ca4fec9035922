"""How many connections a broker takes, and for how long."""

import contextlib
import resource
import socket
from pathlib import Path

import pytest

from harness.batches import build
from harness.client import BROKER, fetch_topic, produce_body, produced_partition
from harness.connection import Connection
from harness.errors import Code
from harness.quotas import set_quota
from harness.wait import wait_for_value, wait_until


def is_served(connection):
    try:
        return bool(connection.call("ApiVersions", 0).api_keys)
    except ConnectionError:
        return False


def served_connection(node):
    return wait_until(lambda: is_served(client := node.client()) and client, "a free slot")


@pytest.mark.klamm_only("Kafka counts its own connections too, and at max.connections it waits")
@pytest.mark.parametrize("key", ["max.connections", "max.connections.per.ip"])
def test_a_connection_over_the_limit_is_closed_until_another_has_gone(new_node, key):
    node = new_node({key: 2}).start()
    first, second = served_connection(node), served_connection(node)
    assert not is_served(node.client())
    assert f"{key} has been reached" in node.log()
    with Connection(node.controller_address) as operator:
        assert is_served(operator)
    first.close()
    served_connection(node)
    assert is_served(second)


def is_served_from(node, source):
    with Connection(node.address, source=source) as connection:
        return is_served(connection)


def test_an_address_may_have_a_limit_of_its_own(broker, client):
    key = "max.connections.per.ip.overrides"
    client.set_configs(BROKER, "", {key: "127.0.0.2:1, 127.0.0.3:0"})
    with Connection(broker.address, source="127.0.0.2") as first:
        assert is_served(first)
        assert not is_served_from(broker, "127.0.0.2")
        assert not is_served_from(broker, "127.0.0.3")
        assert is_served_from(broker, "127.0.0.4")
        client.set_configs(BROKER, "", {key: None})
        assert is_served_from(broker, "127.0.0.2")


@pytest.mark.parametrize(
    "config",
    [
        {"max.connections.per.ip": 0},
        {"max.connections.per.ip.overrides": "127.0.0.2"},
        {"max.connections.per.ip.overrides": "127.0.0.2:many"},
    ],
)
def test_limits_that_make_no_sense_are_refused(client, config):
    assert client.incremental_alter_configs(BROKER, "", config).error_code == Code.INVALID_REQUEST


@pytest.mark.klamm_only("Kafka leaves a connection over the limit waiting")
def test_a_listener_may_have_a_limit_of_its_own(new_node):
    key = "listener.name.plaintext.max.connections"
    node = new_node({key: 1}).start()
    first = served_connection(node)
    assert not is_served(node.client())
    assert "the listener's max.connections has been reached" in node.log()
    assert "ignoring" not in node.log()
    first.set_configs(BROKER, "", {key: 2})
    assert first.configs(BROKER, str(node.id))[key].value == "2"
    served_connection(node)
    assert not is_served(node.client())


def test_an_address_that_connects_too_often_is_turned_away(broker, client):
    set_quota(client, {"ip": "127.0.0.5"}, connection_creation_rate=1)
    wait_until(lambda: not is_served_from(broker, "127.0.0.5"), "a refusal")
    assert is_served_from(broker, "127.0.0.6")
    wait_until(lambda: is_served_from(broker, "127.0.0.5"), "its quota to come back")
    set_quota(client, {"ip": "127.0.0.5"}, connection_creation_rate=None)


@pytest.mark.klamm_only("Kafka never makes one wait for longer than a window")
@pytest.mark.parametrize("prefix", ["", "listener.name.plaintext."])
def test_connections_that_come_too_fast_wait_to_be_accepted(new_node, prefix):
    node = new_node(
        {f"{prefix}max.connection.creation.rate": 0, "quota.window.size.seconds": 1000}
    ).start()
    first, second = served_connection(node), node.client()
    second.send("ApiVersions", 0)
    first.settle()
    assert not second.has_reply()


@pytest.mark.klamm_only("Kafka also closes a connection whose request is parked")
def test_an_idle_connection_is_closed_but_not_one_that_waits_for_records(new_node):
    node = new_node({"connections.max.idle.ms": 1000}).start()
    waiting = node.client()
    topic = waiting.create_topic()
    waiting.send("Fetch", max_wait_ms=60_000, min_bytes=1, topics=[fetch_topic(topic, {0: 0})])
    assert node.client().is_closed_without_reply()
    node.client().append(topic, [b"x"])
    assert waiting.receive().responses[0].partitions[0].high_watermark == 1


def test_records_sent_with_acks_0_are_kept_although_the_client_closes_at_once(broker, topic):
    client = broker.client()
    body = produce_body(topic, build([b"x" * 1000]), acks=0)
    client.send_all(*(client.encode("Produce", None, body) for _ in range(500)))
    client.close()
    reader = broker.client()
    wait_for_value(lambda: reader.end_offset(topic), 500)


@pytest.mark.klamm_only("Kafka drops the replies to a client that has stopped sending")
def test_a_client_that_closes_its_sending_half_still_gets_its_replies(client):
    topic = client.create_topic({"flush.messages": 1})
    parked = {"max_wait_ms": 10**9, "min_bytes": 10**6, "topics": [fetch_topic(topic, {0: 0})]}
    produce = client.encode("Produce", None, produce_body(topic, build([b"x"])))
    client.send_all(produce, client.encode("Fetch", None, parked))
    client.socket.shutdown(socket.SHUT_WR)
    assert produced_partition(client.receive()).base_offset == 0
    assert client.receive().responses[0].partitions[0].high_watermark == 1
    assert client.is_closed_without_reply()


@pytest.mark.klamm_only("it counts the descriptors of a process that has few")
def test_running_out_of_descriptors_only_delays_new_connections(new_node):
    node = new_node().start()
    early = served_connection(node)
    _, most = resource.prlimit(node.pid, resource.RLIMIT_NOFILE)
    in_use = len(list(Path(f"/proc/{node.pid}/fd").iterdir()))
    resource.prlimit(node.pid, resource.RLIMIT_NOFILE, (in_use + 5, most))
    with contextlib.ExitStack() as crowd:
        for _ in range(20):
            crowd.enter_context(Connection(node.address))
        wait_until(lambda: "Too many open files" in node.log(), "the warning")
        assert is_served(early)
    served_connection(node)
    resource.prlimit(node.pid, resource.RLIMIT_NOFILE, (most, most))
