"""Data folders as releases wrote them, which every later release must open whole.

Each VERSION.tar.xz has a node's `data` and its `tier`. Never write one again: add the next.
"""

from pathlib import Path

from harness import tier
from harness.modern_groups import GROUP_SETTINGS
from harness.node import Node, Program

FOLDER = Path(__file__).parent
FIRST_MS = 1_700_000_000_000
FOR_EVER = 2**31 - 1


def stored_node(program: Program, folder: Path) -> Node:
    """One under which nothing expires, however old the data has become."""
    node = Node(
        program, folder, {**GROUP_SETTINGS, **tier.folder_settings(program, folder / "tier")}
    )
    node.settings |= {
        "listeners": f"{node.settings['listeners']},SASL_PLAINTEXT://127.0.0.1:0",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"
        "SASL_PLAINTEXT:SASL_PLAINTEXT",
        "sasl.enabled.mechanisms": "SCRAM-SHA-256,SCRAM-SHA-512",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "offsets.topic.num.partitions": 2,
        "share.coordinator.state.topic.num.partitions": 1,
        "transaction.state.log.num.partitions": 1,
        "log.initial.task.delay.ms": 0,
        "log.retention.check.interval.ms": 100,
        "log.cleaner.backoff.ms": 100,
        "log.retention.ms": -1,
        "offsets.retention.check.interval.ms": FOR_EVER,
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": FOR_EVER,
        "transaction.remove.expired.transaction.cleanup.interval.ms": FOR_EVER,
    }
    return node
