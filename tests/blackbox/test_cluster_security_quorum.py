"""With a secured controller listener, only voters can reach the voters' etcd."""

import http.client
import json
import os
import socket
import ssl
from pathlib import Path

import pytest

from harness.cluster import VOTERS
from harness.connection import split_address
from harness.node import FIRST_USERS
from harness.quorum import metadata_folder, start_in_quorum, wait_for_log
from harness.sasl import SCRAM_256
from harness.security import address_of

pytestmark = pytest.mark.klamm_only("Kafka's quorum speaks through its controller listener")


def keyring(node):
    return metadata_folder(node) / "etcd-tls"


def showing(certificate=None, key=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificate:
        context.load_cert_chain(certificate, key)
    return context


def as_voter(node):
    return showing(keyring(node) / "member.pem", keyring(node) / "key.pem")


def peer_urls(node, tls=None):
    """By its peer port, or None if that refuses. Reads and writes come in by the same door."""
    host, port = split_address(node.etcd_peer_address)
    if tls:
        connection = http.client.HTTPSConnection(host, port, context=tls, timeout=10)
    else:
        connection = http.client.HTTPConnection(host, port, timeout=10)
    try:
        connection.request("GET", "/members")
        members = json.load(connection.getresponse()) or []  # Null while etcd starts.
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()
    return {url for member in members for url in member["peerURLs"]}


def wait_for_scheme(cluster, scheme):
    """Until each member lets in each voter, and calls all by that scheme."""
    urls = {f"{scheme}://{node.etcd_peer_address}" for node in cluster.voters}

    def agree():
        callers = [as_voter(node) for node in cluster.voters] if scheme == "https" else [None]
        return all(peer_urls(node, tls) == urls for node in cluster.voters for tls in callers)

    if scheme == "https":
        files = [keyring(node) / "member.pem" for node in cluster.voters]
        cluster.wait_until(lambda: all(map(Path.exists, files)), "certificates")
    cluster.wait_until(agree, f"the members to speak {scheme}")


def assert_any_two_suffice(cluster):
    for node in cluster.voters:
        node.stop()
        cluster.create_topic(assignment=[[cluster.serving_brokers[0].id]])
        start_in_quorum(cluster, node)


def tcp_ports_of(pid):
    own = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir() if path.is_symlink()}
    tables = (Path(f"/proc/{pid}/net/{name}").read_text() for name in ("tcp", "tcp6"))
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    listening = (row for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own)
    return {int(row[1].rpartition(":")[2], 16) for row in listening}


@pytest.mark.parametrize(
    "protocol",
    [
        "SSL",
        pytest.param("SASL_SSL", marks=pytest.mark.full),
        pytest.param("SASL_PLAINTEXT", marks=pytest.mark.full),
    ],
)
def test_strangers_are_kept_from_both_ports(new_cluster, security, protocol):
    cluster = start_in_quorum(security.secure(new_cluster(combined=3), protocol))
    wait_for_scheme(cluster, "https")
    certified = [
        security.node_identity,
        security.authority.issue("CN=admin"),
        security.authority.issue("CN=Klamm etcd member", ["127.0.0.1"]),
    ]
    strangers = [None, showing(), *(showing(each.pem_store()) for each in certified)]
    for node in cluster.nodes:
        assert [peer_urls(node, tls) for tls in strangers] == [None] * len(strangers)
        assert peer_urls(node, as_voter(node))
        (etcd,) = node.children()
        assert tcp_ports_of(etcd) == {split_address(node.etcd_peer_address)[1]}
        client_port, key = metadata_folder(node) / "etcd/client:0", keyring(node) / "key.pem"
        assert client_port.is_socket()
        modes = [path.stat().st_mode & 0o777 for path in (client_port.parent, key.parent, key)]
        assert modes == [0o700, 0o700, 0o600]
        logs = node.log() + (metadata_folder(node) / "etcd.log").read_text()
        assert key.read_text().splitlines()[2] not in logs
    cluster.create_topic()


@pytest.mark.full
def test_a_lost_or_replaced_key_is_trusted_no_more(new_cluster, security):
    cluster = security.secure(new_cluster(combined=3), "SASL_SSL")
    one, two, three = cluster.nodes
    one.controller_address = one.controller_address.replace("127.0.0.1", "localhost")
    one.etcd_peer_address = one.etcd_peer_address.replace("127.0.0.1", "localhost")
    cluster.set_voters(cluster.nodes)
    wait_for_scheme(start_in_quorum(cluster), "https")
    former = [as_voter(two), as_voter(three)]
    two.kill()
    two.wipe()
    start_in_quorum(cluster, two)
    three.stop()
    (keyring(three) / "key.pem").unlink()
    (metadata_folder(three) / "etcd").chmod(0o755)
    wait_for_scheme(start_in_quorum(cluster, three), "https")
    assert [peer_urls(node, tls) for node in cluster.nodes for tls in former] == [None] * 6
    assert (metadata_folder(three) / "etcd").stat().st_mode & 0o777 == 0o700
    assert_any_two_suffice(cluster)


@pytest.mark.full
def test_voters_that_need_the_metadata_to_log_in_can_all_restart(new_cluster, security):
    cluster = security.secure(new_cluster(combined=3), mechanisms=[SCRAM_256])
    for node in cluster.nodes:
        node.settings |= {
            "sasl.mechanism.controller.protocol": SCRAM_256,
            "listener.name.controller.sasl.enabled.mechanisms": SCRAM_256,
            "listener.name.controller.scram-sha-256.sasl.jaas.config": node.settings[
                "listener.name.client.scram-sha-256.sasl.jaas.config"
            ],
        }
    wait_for_scheme(start_in_quorum(cluster), "https")
    cluster.kill()
    for node in cluster.nodes:
        node.settings[FIRST_USERS] = None
    start_in_quorum(cluster).create_topic()


@pytest.mark.full
def test_an_open_quorum_is_secured_by_the_manuals_rolling_restarts(new_cluster, security):
    cluster = start_in_quorum(new_cluster(combined=3))
    wait_for_scheme(cluster, "http")
    topic = cluster.create_topic({"min.insync.replicas": 2})

    def roll(change):
        for node in cluster.nodes:
            node.stop()
            node.settings |= change(node)
            start_in_quorum(cluster, node)
            cluster.wait_until_in_sync()

    def add_listener(node):
        security.add_listener(node, "SECURED", "SSL")
        return {
            "controller.listener.names": "CONTROLLER,SECURED",
            "metadata.etcd.peer.port": split_address(node.etcd_peer_address)[1],
            **security.node_identity.keystore_settings(),
            **security.authority.truststore_settings(),
        }

    def prefer_it(_):
        voters = ",".join(f"{node.id}@{address_of(node, 'SECURED')}" for node in cluster.nodes)
        return {"controller.listener.names": "SECURED,CONTROLLER", VOTERS: voters}

    def remove_the_old(node):
        listeners = f"PLAINTEXT://{node.address},SECURED://{address_of(node, 'SECURED')}"
        return {"controller.listener.names": "SECURED", "listeners": listeners}

    with cluster.load(topic) as load:
        for step in (add_listener, prefer_it, remove_the_old):
            roll(step)
            load.wait_for_progress()
    cluster.assert_holds(topic, load)
    wait_for_scheme(cluster, "https")
    assert [peer_urls(node) for node in cluster.nodes] == [None] * 3
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(split_address(cluster[1].controller_address))


@pytest.mark.full
def test_a_quorum_that_is_stopped_whole_may_be_secured_and_opened_again(new_cluster, security):
    cluster = start_in_quorum(new_cluster(combined=3))
    topic = cluster.create_topic()
    values = cluster.produce(topic, 10)
    for protocol, scheme in (("SASL_PLAINTEXT", "https"), ("PLAINTEXT", "http")):
        cluster.stop()
        security.secure(cluster, "PLAINTEXT", controller=protocol)
        for node in cluster.nodes:
            node.launch()
        wait_for_log(cluster, "moving this voter's etcd", cluster[1])
        cluster.kill()
        wait_for_scheme(start_in_quorum(cluster), scheme)
        cluster.create_topic()
    assert cluster.consume_all(topic) == values


@pytest.mark.full
def test_a_voter_that_was_down_while_the_others_were_opened_finds_them(new_cluster, security):
    cluster = start_in_quorum(security.secure(new_cluster(combined=3)))
    cluster.stop()
    security.secure(cluster, "PLAINTEXT")
    early = cluster.nodes[:2]
    cluster.start(*early)
    wait_for_log(cluster, "moving this voter's etcd", *early)
    cluster.stop()
    cluster.start(*early)
    wait_for_scheme(start_in_quorum(cluster), "http")
