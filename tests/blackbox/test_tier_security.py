"""The metadata manager's admin client logs in as one user, and its other two as a lesser one."""

import pytest

from harness import tier
from harness.acls import SASL, Kind, Op, allow, grant
from harness.catalog import ADMIN, COMMON, CONSUMER, MANAGER, PRODUCER, make_tiered, wait_for_log
from harness.security import AUTHORIZER

CREATOR, WORKER = "alice", "bob"
RIGHTS = {(CREATOR, Op.CREATE), (CREATOR, Op.DESCRIBE), (WORKER, Op.WRITE), (WORKER, Op.READ)}


def give(node, rights):
    grant(node.client(), *(allow(*right, Kind.TOPIC, tier.METADATA_TOPIC) for right in rights))


@pytest.fixture
def start(new_node, security):
    def login(prefix, user):
        return {prefix + key: v for key, v in security.login(SASL, user).properties().items()}

    def make(rights, *, has_admin_prefix=True):
        """The rights are given before tiering is turned on, as Kafka's broker needs."""
        node = security.secure(new_node(AUTHORIZER), SASL).start()
        give(node, rights)
        node.stop()
        settings = login(COMMON, WORKER) | {"remote.log.metadata.manager.listener.name": "CLIENT"}
        if has_admin_prefix:
            settings[ADMIN + "sasl.jaas.config"] = login(ADMIN, CREATOR)[ADMIN + "sasl.jaas.config"]
        if node.is_klamm:
            settings[MANAGER + "initialization.retry.max.timeout.ms"] = 1000
        return make_tiered(node, settings).start()

    return make


def fill(node):
    client = node.client()
    topic = client.create_topic(tier.TIERED)
    tier.fill(client, topic, 25)
    return client, topic


def check_it_tiers(client, topic):
    tier.wait_until_moved(client, topic, 20)
    assert tier.read(client, topic) == tier.values(0, 25)


def test_one_user_creates_the_topic_and_another_only_writes_and_reads_it(start):
    check_it_tiers(*fill(start(RIGHTS)))


def complaint(user, right, prefix):
    return (
        f"its user {user} lacks the right {right.name.title()} on topic '{tier.METADATA_TOPIC}' "
        "(TOPIC_AUTHORIZATION_FAILED); grant that, or log this client in as another user with "
        f"keys under {prefix}"
    )


@pytest.mark.klamm_only("it is about Klamm's log")
@pytest.mark.full
def test_without_the_admin_prefix_the_log_names_the_client_and_the_right(start):
    node = start(RIGHTS, has_admin_prefix=False)
    client, topic = fill(node)
    doing = f"the admin client: creating topic '{tier.METADATA_TOPIC}'"
    wait_for_log(node, f"{doing}: {complaint(WORKER, Op.CREATE, ADMIN)}")
    assert client.metadata(tier.METADATA_TOPIC).partitions == []
    assert tier.objects(node, topic) == [] and tier.read(client, topic) == tier.values(0, 25)


@pytest.mark.klamm_only("it is about Klamm's log")
@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "prefix", "user", "right"),
    [
        ("the admin client", ADMIN, CREATOR, Op.DESCRIBE),
        ("the admin client", ADMIN, CREATOR, Op.CREATE),
        ("the producer", PRODUCER, WORKER, Op.WRITE),
        ("the consumer", CONSUMER, WORKER, Op.READ),
    ],
)
def test_each_missing_right_is_named_and_granting_it_is_enough(start, name, prefix, user, right):
    node = start(RIGHTS - {(user, right)})
    client, topic = fill(node)
    wait_for_log(node, "lacks the right")
    line = next(line for line in node.log().splitlines() if "lacks the right" in line)
    assert name in line and f"its user {user} lacks the right {right.name.title()}" in line
    assert f"keys under {prefix}" in line
    give(node, {(user, right)})
    check_it_tiers(client, topic)
