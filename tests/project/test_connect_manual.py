"""docs/connect.md names every setting and route that the worker's tables have."""

import re

from harness.kafka import ROOT

MANUAL = (ROOT / "docs/connect.md").read_text()


def table(name):
    return (ROOT / "src/connect" / name).read_text()


def test_every_setting_of_a_worker_is_in_the_manual_and_is_read():
    rows = re.findall(
        r'^(?:SETTING\(\w+, (\w+)|NO_FIELD\(\w+), "([^"]+)"', table("setup/worker.def"), re.M
    )
    assert ("plugin_path", "plugin.path") in rows
    keys = {"inter.worker.*" if key.startswith("inter.worker.") else key for _, key in rows}
    assert {key for key in keys if f"`{key}`" not in MANUAL} == set()
    code = "".join(path.read_text() for path in (ROOT / "src/connect").rglob("*.[ch]"))
    assert {field for field, _ in rows if field and f"->{field}" not in code} == set()


def test_every_route_is_in_the_manual():
    paths = set(re.findall(r'^ROUTE\("\w+", "([^"]*)"', table("rest/routes.def"), re.M))
    assert "connectors/*/offsets" in paths
    for path in paths:
        shown = f"/{path}".replace("/connectors/*", "C").replace("#", "N")
        shown = shown.replace("loggers/*", "loggers/root").replace("*", "CLASS")
        assert re.search(rf"[ `]{re.escape(shown)}[`\[]", MANUAL), shown
