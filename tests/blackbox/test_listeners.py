"""Named listeners, advertised addresses and IPv6."""

from unittest.mock import ANY

import pytest

from harness.client import Client
from harness.connection import split_address
from harness.groups import Group
from harness.node import NODE_ID, QUICK_SETTINGS, Node


@pytest.fixture(scope="module")
def node(program, tmp_path_factory):
    with Node(program, tmp_path_factory.mktemp("listeners"), QUICK_SETTINGS) as node:
        node.bound = {
            "INSIDE": node.address,
            "OUTSIDE": node.reserve_port().address,
            "SIX": node.reserve_port("::1").address,
            "CONTROLLER": node.controller_address,
        }
        # Nothing connects to what is advertised here: it stands for a port that is forwarded.
        forwarded = f"localhost:{node.reserve_port().number}"
        node.advertised = node.bound | {"OUTSIDE": forwarded}
        node.settings |= {
            "listeners": ",".join(f"{name}://{at}" for name, at in node.bound.items()),
            "advertised.listeners": ",".join(f"{n}://{at}" for n, at in node.advertised.items()),
            "listener.security.protocol.map": ",".join(f"{name}:PLAINTEXT" for name in node.bound),
            "inter.broker.listener.name": "INSIDE",
        }
        yield node.start()


@pytest.mark.parametrize("name", ["INSIDE", "OUTSIDE", "SIX"])
def test_a_client_is_told_the_address_of_the_listener_that_it_came_in_by(node, name):
    group = Group(node)
    with Client(node.bound[name]) as client:
        answers = [
            *client.call("Metadata").brokers,
            *client.call("DescribeCluster").brokers,
            *client.call("FindCoordinator", coordinator_keys=[group.name]).coordinators,
        ]
    assert [(a.host, a.port) for a in answers] == [split_address(node.advertised[name])] * 3


def test_every_listener_serves_the_same_data(node):
    with Client(node.bound["SIX"]) as six, Client(node.bound["OUTSIDE"]) as outside:
        topic = six.create_topic()
        six.append(topic, [b"over IPv6"])
        assert outside.read_values(topic) == [b"over IPv6"]


def test_the_controller_listener_serves_no_data(node):
    with Client(node.bound["CONTROLLER"]) as client:
        keys = {api.api_key for api in client.call("ApiVersions", 0).api_keys}
        assert keys.isdisjoint({0, 2, 11})  # Produce, ListOffsets and JoinGroup.
        client.send("Produce", acks=1)
        assert client.is_closed_without_reply()


@pytest.mark.klamm_only("the ready file and the log lines are Klamm's")
def test_the_ready_file_and_the_log_name_every_listener(node):
    assert node.ready == {
        "node_id": NODE_ID,
        "cluster_id": node.client().call("Metadata").cluster_id,
        "bootstrap_servers": ANY,
        "listeners": node.bound,
        "http": None,
        "console": None,
    }
    assert node.ready["bootstrap_servers"].split(",")[0] == node.bound["INSIDE"]
    for name, address in node.bound.items():
        assert f"listening on {name}://{address}" in node.log()


@pytest.mark.klamm_only("Java binds only the first address of a name")
def test_localhost_is_both_loopback_addresses(new_node):
    node = new_node({"listeners": "PLAINTEXT://localhost:0,CONTROLLER://localhost:0"}).start()
    _, port = split_address(node.address)
    for host in ("127.0.0.1", "[::1]"):
        with Client(f"{host}:{port}") as client:
            assert [(b.host, b.port) for b in client.call("Metadata").brokers] == [
                ("localhost", port)
            ]
