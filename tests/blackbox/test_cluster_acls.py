"""ACLs between nodes: what a node needs, and that none serves before it has them."""

import subprocess

import pytest

from harness.acls import (
    PREFIXED,
    SASL,
    Acl,
    Kind,
    Op,
    allow,
    create_acls,
    deny,
    describe_acls,
    grant,
)
from harness.client import Client
from harness.errors import Code
from harness.modern_groups import ShareGroup
from harness.quorum import metadata_folder, wait_for_log
from harness.security import AUTHORIZER
from harness.transactions import Producer, read_committed
from harness.wait import wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("it is about Klamm's own requests and journal")

OPEN_BY_DEFAULT = {**AUTHORIZER, "allow.everyone.if.no.acl.found": "true"}
REFUSED = Code.CLUSTER_AUTHORIZATION_FAILED


def at_controller(node, login):
    def connect():
        try:
            return Client(node.controller_address, login=login)
        except ConnectionRefusedError:
            return None

    return wait_until(connect, "the controller's listener")


def list_acls(client):
    return client.call("DescribeAcls", **Acl().as_filter())


@pytest.mark.full
def test_cluster_action_is_all_that_a_broker_needs(new_cluster, security):
    """Nodes log in as admin, who is no super user here."""
    cluster = new_cluster(
        controllers=1, brokers=3, settings={**AUTHORIZER, "super.users": "User:bob"}
    )
    security.secure(cluster)
    bob, alice = (security.login(SASL, user) for user in ("bob", "alice"))
    for node in cluster.nodes:
        node.login = node.controller_login = bob
    (controller,) = cluster.voters
    cluster.start(controller)
    cluster[1].launch()
    wait_for_log(
        cluster, "denied CLUSTER_ACTION on CLUSTER 'kafka-cluster' to User:admin", controller
    )
    assert not cluster[1].ready_file.exists()
    with at_controller(controller, bob) as client:
        acls = [allow("admin", Op.CLUSTER_ACTION, Kind.CLUSTER)]
        acls += [allow("alice", Op.ALL, kind, "*") for kind in (Kind.GROUP, Kind.TRANSACTIONAL_ID)]
        acls += [allow("alice", Op.ALL, Kind.TOPIC, prefix, pattern=PREFIXED) for prefix in "st"]
        assert set(create_acls(client, acls)) == {Code.NONE}
    cluster[1].wait_until_ready()
    cluster.start()
    logged_before = controller.log().count("denied")

    # Alice may not create the internal topics, but has them made for her.
    for node in cluster.brokers:
        node.login = alice
    topic = cluster.create_topic({"min.insync.replicas": 3}, assignment=[[1, 2, 3], [2, 3, 1]])
    producer = Producer(cluster).init()
    for partition in (0, 1):
        producer.send(topic, [b"x"], partition)
    producer.send_offset("group", topic, 1)
    producer.commit()
    (record,) = read_committed(cluster.leader_of(topic, 1).client(), topic, 1)
    assert record.value == b"x"
    for name in "abcd":
        group = ShareGroup(cluster.coordinator_of(name), name)
        wait_for_value(lambda g=group: g.alter_offsets(topic, {0: 0}).error_code, Code.NONE)
        assert group.session(topic, cluster.leader_of(topic)).acquire(1) == {0: 1}
    assert controller.log().count("denied") == logged_before
    assert not [node for node in cluster.brokers if "denied" in node.log()]

    # A broker's own right is not lent to the request that it forwards.
    assert create_acls(cluster[2].client(), acls[:1]) == [REFUSED]
    wait_for_log(
        cluster, "denied ALTER on CLUSTER 'kafka-cluster' to User:alice from 127.0.0.1", controller
    )


@pytest.mark.full
def test_no_node_serves_before_it_has_the_acls(new_cluster, security):
    cluster = security.secure(
        new_cluster(controllers=3, brokers=1, settings=OPEN_BY_DEFAULT)
    ).start()
    admin, alice = (security.login(SASL, user) for user in ("admin", "alice"))
    topic = cluster.create_topic(assignment=[[1]])
    with at_controller(cluster.voters[0], alice) as client:
        assert list_acls(client).error_code == Code.NONE

    cluster[1].kill()
    acls = {deny("alice", Op.ALL, Kind.CLUSTER), deny("alice", Op.ALL, Kind.TOPIC, topic.name)}
    with at_controller(cluster.voters[0], admin) as client:
        assert create_acls(client, list(acls)) == [Code.NONE] * 2
    cluster.kill()

    # One voter alone cannot load the metadata.
    cluster.voters[0].launch()
    with at_controller(cluster.voters[0], alice) as client:
        reply = list_acls(client)
        assert (reply.error_code, "has yet to load" in reply.error_message) == (REFUSED, True)
    with at_controller(cluster.voters[0], admin) as client:
        assert list_acls(client).error_code == Code.BROKER_NOT_AVAILABLE

    cluster.start(*cluster.voters[1:], cluster[1])
    cluster.voters[0].wait_until_ready()
    assert (
        cluster[1].client(alice).metadata(topic.name).error_code == Code.TOPIC_AUTHORIZATION_FAILED
    )
    for voter in cluster.voters:
        with at_controller(voter, alice) as client:
            assert list_acls(client).error_message == "User:alice lacks DESCRIBE on the cluster"


@pytest.mark.full
def test_super_users_restore_a_cluster_with_its_acls(new_cluster, security, tmp_path):
    cluster = security.secure(new_cluster(controllers=3, brokers=1, settings=AUTHORIZER)).start()
    acl = allow("alice", Op.READ, Kind.TOPIC, "orders")
    grant(cluster[1].client(), acl)
    cluster.stop(cluster[1])
    cluster.kill()
    for voter in cluster.voters:
        voter.wipe()
    backup, settings = (
        metadata_folder(cluster[1]) / "snapshot",
        cluster.voters[0].write_properties(),
    )
    subprocess.run([cluster.program.klamm, "cluster", "restore", backup, settings], check=True)
    cluster.start()
    assert describe_acls(cluster[1].client(), Acl()) == {acl}
