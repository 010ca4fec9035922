"""The records of internal topics, as Kafka's dump-log tool decodes them."""

import json
from typing import Any

from harness import kafka
from harness.groups import Group
from harness.node import Node

Dumped = tuple[int, dict[str, Any], dict[str, Any] | None]


def dump(node: Node, topic_name: str, decoder: str) -> list[Dumped]:
    """Each record of an internal topic: its type, its key's fields and its value's, or None."""
    logs = [path for path in node.log_dirs[0].glob(f"{topic_name}-*/*.log") if path.stat().st_size]
    # The tool exits with 0 whatever it finds, and reports trouble on either stream.
    both_streams = ("sh", "-c", 'exec "$@" 2>&1', "sh", kafka.SCRIPT, "dump-log")
    output = kafka.run(*both_streams, decoder, "--files", ",".join(map(str, sorted(logs))))
    records = []
    for line in output.splitlines():
        if not line.startswith(("Dumping ", "Log starting offset: ", "baseOffset: ")):
            key, _, value = line.partition(" key: ")[2].partition(" payload: ")
            fields = None if value == "<DELETE>" else json.loads(value)["data"]
            records.append((int(json.loads(key)["type"]), json.loads(key)["data"], fields))
    return records


def latest_by_type(records: list[Dumped], group: Group) -> dict[int, Any]:
    return {kind: value for kind, key, value in records if key.get("groupId") == group.name}
