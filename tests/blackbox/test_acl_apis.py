"""CreateAcls, DescribeAcls and DeleteAcls, as a super user sees them."""

import pytest

from harness.acls import (
    ALLOW,
    ANY,
    DENY,
    LITERAL,
    MATCH,
    PREFIXED,
    Acl,
    Kind,
    Op,
    allow,
    create_acls,
    delete_acls,
    deny,
    describe_acls,
    grant,
    revoke,
)
from harness.codec import versions
from harness.errors import Code
from harness.security import AUTHORIZER

TRUSTING = {**AUTHORIZER, "super.users": "User:ANONYMOUS"}
EVERYTHING = Acl()
READING = allow("alice", Op.READ, Kind.TOPIC, "orders")

with_authorizer = pytest.mark.settings(TRUSTING)


@pytest.fixture
def admin(client):
    revoke(client, EVERYTHING)
    return client


def test_without_an_authorizer_security_is_disabled(client):
    assert create_acls(client, [READING]) == [Code.SECURITY_DISABLED]
    reply = client.call("DescribeAcls", **EVERYTHING.as_filter())
    assert reply.error_code == Code.SECURITY_DISABLED
    (result,) = client.call("DeleteAcls", filters=[EVERYTHING.as_filter()]).filter_results
    assert result.error_code == Code.SECURITY_DISABLED


@with_authorizer
@pytest.mark.parametrize("version", versions("CreateAcls"))
def test_acls_of_every_kind_come_and_go(admin, version):
    acls = [
        READING,
        READING.but(principal="Team:é, and spaces", host="10.0.0.0/8"),
        deny("*", Op.ALL, Kind.GROUP, "*", host="2001:db8::/32"),
        allow("bob", Op.TWO_PHASE_COMMIT, Kind.TRANSACTIONAL_ID, "t", pattern=PREFIXED),
        allow("bob", Op.CLUSTER_ACTION, Kind.CLUSTER, host="not.an.address"),
        allow("bob", Op.DESCRIBE, Kind.DELEGATION_TOKEN, "token"),
        allow("bob", Op.CREATE_TOKENS, Kind.USER, "User:alice"),
    ]
    assert create_acls(admin, [*acls, READING], version) == [Code.NONE] * (len(acls) + 1)
    admin.settle()
    assert describe_acls(admin, EVERYTHING, version) == set(acls)
    assert len(admin.call("DescribeAcls", **EVERYTHING.as_filter()).resources) == len(acls) - 1
    assert delete_acls(admin, EVERYTHING, version=version) == [set(acls)]
    admin.settle()
    assert describe_acls(admin, EVERYTHING, version) == set()


@with_authorizer
def test_filters(admin):
    exact, wild, prefix, same_name, longer, group, denial = acls = [
        READING,
        READING.but(name="*"),
        READING.but(name="ord", pattern=PREFIXED),
        READING.but(pattern=PREFIXED),
        READING.but(name="orders-eu", pattern=PREFIXED),
        READING.but(kind=Kind.GROUP),
        deny("*", Op.ALL, Kind.TOPIC, "other", host="10.0.0.1"),
    ]
    grant(admin, *acls)
    for wanted, expected in {
        Acl(name="orders"): {exact, same_name, group},
        Acl(name="orders", pattern=LITERAL): {exact, group},
        Acl(name="orders", pattern=MATCH, kind=Kind.TOPIC): {exact, wild, prefix, same_name},
        Acl(name="*", pattern=MATCH): {wild},
        Acl(pattern=MATCH): set(acls),
        Acl(pattern=PREFIXED): {prefix, same_name, longer},
        Acl(name=""): set(),
        Acl(principal="User:*"): {denial},
        Acl(principal="User:bob"): set(),
        Acl(host="10.0.0.1"): {denial},
        Acl(operation=Op.ALL): {denial},
        Acl(operation=Op.DESCRIBE): set(),
        Acl(permission=DENY): {denial},
        Acl(permission=ALLOW, kind=Kind.GROUP): {group},
    }.items():
        assert describe_acls(admin, wanted) == expected, wanted
    removed = delete_acls(admin, Acl(name="orders"), Acl(pattern=PREFIXED), Acl(name="none"))
    assert removed == [{exact, same_name, group}, {prefix, same_name, longer}, set()]
    admin.settle()
    assert describe_acls(admin, EVERYTHING) == {wild, denial}


@with_authorizer
@pytest.mark.parametrize(
    "change",
    [
        {"name": ""},
        {"kind": Kind.CLUSTER},
        {"principal": "alice"},
        {"host": ""},
        {"host": "10.0.0.0/33"},
        {"host": "name/8"},
        {"kind": 99},
        {"pattern": 99},
        {"operation": 99},
        {"permission": 99},
    ],
    ids=str,
)
def test_a_wrong_acl_is_refused_alone(admin, change):
    assert create_acls(admin, [READING.but(**change), READING]) == [Code.INVALID_REQUEST, Code.NONE]
    admin.settle()
    assert describe_acls(admin, EVERYTHING) == {READING}


@with_authorizer
@pytest.mark.klamm_only("Kafka has no limit on lengths, and refuses these as a server's error")
def test_what_only_a_filter_may_have_and_what_is_too_long(admin):
    changes = [{field: ANY} for field in ("kind", "pattern", "operation", "permission")]
    changes += [{"pattern": MATCH}, {"name": "n" * 4097}, {"principal": "User:" + "n" * 4092}]
    codes = create_acls(admin, [READING.but(**change) for change in changes])
    assert codes == [Code.INVALID_REQUEST] * len(changes)
    grant(admin, READING.but(name="n" * 4096, principal="User:" + "n" * 4091))
    reply = admin.call("DescribeAcls", **Acl(kind=0).as_filter())
    assert reply.error_code == Code.INVALID_REQUEST


@with_authorizer
def test_a_wrong_filter_removes_nothing(admin):
    grant(admin, READING)
    (result,) = admin.call("DeleteAcls", filters=[Acl(operation=99).as_filter()]).filter_results
    assert result.error_code == Code.INVALID_REQUEST
    assert describe_acls(admin, EVERYTHING) == {READING}


@with_authorizer
def test_a_request_may_have_ten_thousand(admin):
    acls = [READING.but(name=str(index)) for index in range(10_001)]
    assert set(create_acls(admin, acls)) == {Code.POLICY_VIOLATION}


@pytest.mark.klamm_only("it reads Klamm's log")
def test_acls_survive_a_crash_and_their_changes_are_logged(new_node):
    node = new_node(TRUSTING).start()
    grant(node.client(), READING, READING.but(name="gone"))
    revoke(node.client(), Acl(name="gone"))
    logged = "User:ANONYMOUS removes the ACL: ALLOW READ on LITERAL TOPIC 'gone' to User:alice"
    assert logged in node.log()
    node.restart("kill")
    assert describe_acls(node.client(), EVERYTHING) == {READING}
