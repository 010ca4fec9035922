"""`klamm acls`, and through it libklamm's calls; and Kafka's own tool."""

import pytest

from harness import kafka
from harness.acls import PREFIXED, Acl, Kind, Op, allow, deny, describe_acls, grant, revoke
from harness.cli import Cli
from harness.security import AUTHORIZER

with_authorizer = pytest.mark.settings({**AUTHORIZER, "super.users": "User:ANONYMOUS"})


@pytest.fixture
def cli(pytestconfig, broker):
    return Cli(pytestconfig.getoption("klamm").resolve(), broker.address)


@pytest.fixture
def stored(client):
    revoke(client, Acl())

    def now():
        client.settle()
        return describe_acls(client, Acl())

    return now


def names(listed):
    return [acl["name"] for acl in listed]


@with_authorizer
def test_add_makes_every_combination(cli, stored):
    words = "-u alice --principal Team:a -t x -g y -o Read -o describe_configs --pattern prefixed"
    assert len(cli.json("acls", "add", *words.split(), "--host", "10.0.0.0/8")) == 8
    cli.run("acls", "add", "-u", "*", "--cluster", "-o", "ClusterAction", "--deny")
    assert stored() == {
        deny("*", Op.CLUSTER_ACTION, Kind.CLUSTER),
        *(
            allow("", operation, kind, name, principal=who, pattern=PREFIXED, host="10.0.0.0/8")
            for who in ("User:alice", "Team:a")
            for kind, name in ((Kind.TOPIC, "x"), (Kind.GROUP, "y"))
            for operation in (Op.READ, Op.DESCRIBE_CONFIGS)
        ),
    }


@with_authorizer
def test_list_shows_what_the_options_match(cli, client, stored):
    assert cli.json("acls", "list") == []
    grant(
        client,
        allow("alice", Op.READ, Kind.TOPIC, "orders"),
        allow("bob", Op.DESCRIBE_CONFIGS, Kind.TOPIC, "ord", pattern=PREFIXED),
        deny("bob", Op.ALL, Kind.TRANSACTIONAL_ID, "line\nbreak", host="::1"),
    )
    assert cli.json("acls", "list", "--deny") == [
        {
            "resource": "transactional-id",
            "name": "line\nbreak",
            "pattern": "literal",
            "principal": "User:bob",
            "permission": "deny",
            "operation": "all",
            "host": "::1",
        }
    ]
    assert names(cli.json("acls", "list", "-t", "orders")) == ["orders"]
    assert names(cli.json("acls", "list", "-t", "orders", "--pattern", "match")) == [
        "ord",
        "orders",
    ]
    assert names(cli.json("acls", "list", "-u", "alice", "-u", "carol")) == ["orders"]
    lines = cli.lines("acls", "list")
    assert len(lines) == 4
    assert lines[1].split() == b"topic ord prefixed User:bob allow describe-configs *".split()


@with_authorizer
def test_remove_leaves_denials_unless_told(cli, client, stored):
    denial, other = deny("alice", Op.READ, Kind.TOPIC, "b"), allow("bob", Op.READ, Kind.TOPIC, "a")
    grant(client, allow("alice", Op.READ, Kind.TOPIC, "a"), denial, other)
    assert names(cli.json("acls", "remove", "-u", "alice", "-u", "alice")) == ["a"]
    assert stored() == {denial, other}
    assert b"no ACL matched" in cli.run("acls", "remove", "-t", "b").stderr
    assert names(cli.json("acls", "remove", "-t", "b", "--deny")) == ["b"]
    grant(client, denial)
    assert names(cli.json("acls", "remove", "--all")) == ["a", "b"]
    assert stored() == set()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("add -t a -o read", "needs --user"),
        ("add -u a -o read", "needs --topic"),
        ("add -u a -t a", "needs --operation"),
        ("add -u a -g a -o write", "a group has all, read, delete, describe,"),
        ("add -u a -t a -o rea", "found the operation 'rea'"),
        ("add -u a -t a --consumer", "needs a --group"),
        ("add -u a -t a -g a --producer", "--producer has no use for a group"),
        ("add -u User:a -t a -o read", "--principal User:NAME"),
        ("add -u a -t a* -o read", "--pattern prefixed"),
        ("add -u a -t a -o read --pattern match", "literal or prefixed"),
        ("add -u a -t a -o read --host db.example", "expected an IP address"),
        ("list --allow --deny", "not both"),
        ("remove --deny", "or give --all"),
    ],
)
def test_wrong_usage_is_explained(cli, words, complaint):
    assert complaint in cli.error("acls", *words.split(), status=2)


def test_failures_are_explained(cli):
    assert "TYPE:NAME" in cli.error("acls", "add", "--principal", "a", "-t", "a", "-o", "read")
    for words in ("list", "remove --all", "add -u a -t a -o read"):
        assert "authorizer" in cli.error("acls", *words.split()).lower()


@with_authorizer
@pytest.mark.full
def test_kafkas_tool_and_klamms_undo_each_other(cli, broker, stored):
    def tool(*words):
        return kafka.tool("acls", "--bootstrap-server", broker.address, *words)

    roles = ["--producer", "--consumer", "--topic", "t", "--group", "g", "--transactional-id", "x"]
    tool("--add", "--allow-principal", "User:alice", *roles)
    added = stored()
    assert allow("alice", Op.WRITE, Kind.TRANSACTIONAL_ID, "x") in added
    assert len(cli.json("acls", "remove", "-u", "alice", *roles)) == len(added)
    assert stored() == set()
    cli.run("acls", "add", "-u", "alice", *roles)
    assert stored() == added
    assert "(principal=User:alice, host=*, operation=READ" in tool("--list", "--group", "g")
    tool("--remove", "--force", "--allow-principal", "User:alice", *roles)
    assert stored() == set()
