"""The settings of Klamm's remote log metadata manager, and what its log says of it."""

import re

from harness import tier
from harness.node import Node, Settings
from harness.wait import wait_until

MANAGER = "rlmm.config.remote.log.metadata."
COMMON, ADMIN, PRODUCER, CONSUMER = (
    f"{MANAGER}{name}." for name in ("common.client", "admin", "producer", "consumer")
)

_READY = re.compile(r"remote log metadata is ready after \d+ ms, with (\d+) segments")


def make_tiered(node: Node, settings: Settings | None = None, home: str | None = None) -> Node:
    """Has a node that is not yet started tier to a folder, with its metadata at `home`."""
    node.settings |= tier.folder_settings(node.program, node.folder / "tier")
    node.settings |= {COMMON + "bootstrap.servers": home, **(settings or {})}
    return node


def wait_for_log(node: Node, text: str) -> None:
    def is_logged() -> bool:
        node.check()
        return text in node.log()

    wait_until(is_logged, f"'{text}' in the log")


def segments_when_ready(node: Node, time: int = 1) -> int:
    """How many it knew when it became ready for that time since its launch."""

    def counts() -> list[str]:
        node.check()
        return _READY.findall(node.log())[time - 1 :]

    return int(wait_until(counts, "the remote log metadata to be ready")[0])
