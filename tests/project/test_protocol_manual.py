"""The table in docs/compatibility.md is that of src/api/table.def. To rewrite it, run this file."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MANUAL = ROOT / "docs/compatibility.md"
TABLE = re.compile(r"^\| Key \| API .*?\n\n", re.MULTILINE | re.DOTALL)
ROW = re.compile(
    r'API\(\w+, (?P<name>\w+),\s+"(?P<title>\w+)",\s+'
    r"\.versions = \{(?P<min>\d+), (?P<max>\d+)\},"
    r'(?P<rest>.*?)\.doc = "(?P<doc>[^"]*)"\)',
    re.DOTALL,
)


def current_manual():
    lines = ["| Key | API | Versions | Controller listener | What it does |", "|---" * 5 + "|"]
    for row in ROW.finditer((ROOT / "src/api/table.def").read_text()):
        schema = (ROOT / f"schema/api/{row['name']}.schema").read_text()
        key = re.search(r"key=(\d+)", schema)[1]
        versions = row["min"] if row["min"] == row["max"] else f"{row['min']}-{row['max']}"
        on_controller = "yes" if "ON_CONTROLLER" in row["rest"] else ""
        lines.append(f"| {key} | {row['title']} | {versions} | {on_controller} | {row['doc']} |")
    manual, count = TABLE.subn(lambda _: "\n".join(lines) + "\n\n", MANUAL.read_text())
    assert count == 1
    return manual


def test_the_manual_is_current():
    assert MANUAL.read_text() == current_manual(), f"run: python3 {__file__}"


def test_the_manual_lists_what_a_broker_advertises(client):
    listed = [int(key) for key in re.findall(r"^\| (\d+) \|", MANUAL.read_text(), re.MULTILINE)]
    assert listed == [api.api_key for api in client.call("ApiVersions", 0).api_keys]


if __name__ == "__main__":
    MANUAL.write_text(current_manual())
