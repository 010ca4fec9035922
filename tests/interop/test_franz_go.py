"""franz-go, driven by the program in franz-go/."""

import pytest

from harness import batches, kafka
from harness.client import unique_name
from harness.groups import Group


@pytest.mark.parametrize("codec", batches.CODECS)
def test_produce_and_consume_in_a_group_that_resumes(franz_go, broker, client, topic, codec):
    lines = [f"{n} {'compressible ' * 20}\n" for n in range(200)]
    kafka.run(franz_go, broker.address, "produce", topic.name, codec, stdin="".join(lines))
    assert {batch.codec for batch in client.read_batches(topic)} == {codec}
    group = Group(broker)
    consume = (franz_go, broker.address, "consume", topic.name, group.name)
    assert kafka.run(*consume, "150") == "".join(lines[:150])
    assert kafka.run(*consume, "50") == "".join(lines[150:])
    assert group.offsets() == {(topic.name, 0): 200}


def test_admin(franz_go, broker, client):
    name = unique_name()
    assert kafka.run(franz_go, broker.address, "admin", name).splitlines() == [
        "created 1",
        "retention.ms 7200000 DYNAMIC_TOPIC_CONFIG",
        "offsets 1 3",
        "deleted",
    ]
    client.wait_until_gone(name)
