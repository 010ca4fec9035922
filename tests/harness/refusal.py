"""A start-up that Klamm declines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.node import Node


def contents(folder: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def refusal(node: Node, args: Sequence[str | Path] | None = None, **options: Any) -> str:
    """The one line with which the node declines to start, having changed nothing."""
    before = [(folder.exists(), contents(folder)) for folder in node.log_dirs]
    node.launch(args, **options)
    assert node.wait_for_exit() == 1, node.log()
    assert not node.ready_file.exists()
    assert [(folder.exists(), contents(folder)) for folder in node.log_dirs] == before
    *logged, line = node.log().splitlines()
    assert line.startswith("klamm: "), node.log()
    assert not any(other.startswith("klamm: ") for other in logged), node.log()
    return line
