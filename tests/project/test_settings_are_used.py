"""A setting that the tables call honoured is read by some code."""

import re

from harness.kafka import ROOT

# With one replica there is nothing to do: like Kafka, Klamm caps it at the replication factor.
MET_BY_ONE_REPLICA = {"min_insync_replicas"}


def test_every_field_of_a_config_is_read():
    tables = "".join((ROOT / f"src/config/{name}.def").read_text() for name in ("broker", "topic"))
    fields = set(re.findall(r'^(?:SETTING|CHOICE)\([^"]*?(\w+),\s*"', tables, re.MULTILINE))
    code = "".join(path.read_text() for path in (ROOT / "src").rglob("*.c"))
    assert "retention_ms" in fields
    assert fields - set(re.findall(r"(?:->|\.)(\w+)\b(?! = )", code)) == MET_BY_ONE_REPLICA
