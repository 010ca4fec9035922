"""A setting that the tables call honoured is read by some code."""

import re

from harness.kafka import ROOT


def test_every_field_of_a_config_is_read():
    names = ("broker", "topic", "group")
    tables = "".join((ROOT / f"src/config/{name}.def").read_text() for name in names)
    fields = set(re.findall(r'^(?:SETTING|CHOICE)\([^"]*?(\w+),\s*"', tables, re.MULTILINE))
    code = "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
    assert "retention_ms" in fields
    assert fields - set(re.findall(r"(?:->|\.)(\w+)\b(?! = )", code)) == set()
