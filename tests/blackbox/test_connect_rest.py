"""Connect's REST API: every public route, in both modes. Offsets have a file of their own.

Where Kafka's worker answers a mistake with 500 and an exception's text, Klamm's says 400 or 404.
"""

import contextlib
import http.client
import json
import re
from unittest.mock import ANY

import pytest

from harness.client import unique_name
from harness.connect import (
    FILE_SINK,
    FILE_SOURCE,
    JSON_CONVERTER,
    STRING_CONVERTER,
    Begins,
    append_lines,
    connector_path,
    file_sink,
    file_source,
    states,
    texts_of,
    wait_for_texts,
)
from harness.groups import Group
from harness.wait import now_ms, wait_for_value, wait_until

JSON = {"Content-Type": "application/json"}
REGEX_ROUTER = "org.apache.kafka.connect.transforms.RegexRouter"
TOPIC_NAME_MATCHES = "org.apache.kafka.connect.transforms.predicates.TopicNameMatches"
INVALID = "Connector configuration is invalid and contains the following {} error(s):\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "in").touch()
    return tmp_path / "in"


@pytest.fixture
def source(path, topic):
    return file_source(path, topic.name)


@pytest.fixture
def sink(tmp_path, topic):
    return file_sink(tmp_path / "out", topic.name)


def or_kafkas_500(worker, status):
    return status if worker.is_klamm else 500


def info(name, config, tasks, kind="source"):
    ids = [{"connector": name, "task": index} for index in range(tasks)]
    return {"name": name, "config": config | {"name": name}, "tasks": ids, "type": kind}


# HTTP


def test_the_root_names_the_version_and_the_cluster(any_worker, client):
    reply = any_worker.request("GET", "/")
    assert (reply.status, reply.headers["content-type"]) == (200, "application/json")
    assert reply.json == {
        "version": Begins(""),
        "commit": Begins(""),
        "kafka_cluster_id": client.call("Metadata", topics=[]).cluster_id,
    }


def test_health(any_worker):
    assert any_worker.get("/health") == {
        "status": "healthy",
        "message": "Worker has completed startup and is ready to handle requests.",
    }


def test_an_unknown_route_is_404(any_worker):
    for path in (
        "/nope",
        "/admin",
        "/connectors/x/nope",
        "/connectors/x/tasks/a/status",
        "/connector-plugins/FileStreamSource",
    ):
        assert any_worker.request("GET", path).error == (404, Begins("HTTP 404 Not Found")), path


def test_a_wrong_method_is_405(any_worker):
    for method, path in (("DELETE", "/connectors"), ("POST", "/"), ("GET", "/connectors/x/pause")):
        reply = any_worker.request(method, path)
        assert reply.error == (405, Begins("HTTP 405 Method Not Allowed")), path


def test_head_and_a_trailing_slash(any_worker):
    head = any_worker.request("HEAD", "/connectors")
    assert (head.status, head.body) == (200, b"")
    assert any_worker.get("/connectors/") == []


def test_options_lists_a_routes_methods(any_worker):
    for path, methods in (("/connectors", {"POST"}), ("/connectors/x/config", {"PUT", "PATCH"})):
        reply = any_worker.request("OPTIONS", path)
        assert reply.status == 200
        assert set(re.split(", ?", reply.headers["allow"])) == methods | {"GET", "HEAD", "OPTIONS"}


def test_a_malformed_path_is_400(any_worker):
    assert any_worker.request("GET", "/connectors/%zz").status == 400


def test_only_json_is_taken(any_worker, source):
    body = {"name": unique_name(), "config": source}
    for kind in (None, "text/plain", "application/x-www-form-urlencoded"):
        headers = {"Content-Type": kind} if kind else {}
        reply = any_worker.request("POST", "/connectors", body, headers)
        assert reply.error == (415, Begins("HTTP 415 Unsupported Media Type")), kind
    form = {"Content-Type": "text/plain"}
    assert any_worker.request("POST", "/connectors/x/restart", b"x", form).status == 415
    assert any_worker.get("/connectors") == []

    with_charset = {"Content-Type": "application/json; charset=utf-8"}
    path = "/connector-plugins/FileStreamSourceConnector/config/validate"
    assert any_worker.request("PUT", path, source, with_charset).status == 200


def test_a_body_of_the_wrong_shape_is_refused(any_worker, source):
    status = or_kafkas_500(any_worker, 400)
    for body in (
        *(b"", b"{", b"nope", b"[]", b"null", b"{}", b'"a"', b'{"name":"\xff"}'),
        {"name": "a"},
        {"name": "a", "config": []},
        {"name": "a", "config": source | {"x": {"a": 1}}},
        {"name": "a", "config": source | {"x": [1]}},
    ):
        assert any_worker.request("POST", "/connectors", body, JSON).error == (status, ANY), body
    for body in (b"", b"[]", {"name": "a", "config": source}):
        reply = any_worker.request("PUT", "/connectors/a/config", body, JSON)
        assert reply.error == (status, ANY), body
    assert any_worker.get("/connectors") == []


def test_an_unknown_member_or_state_is_named(any_worker, source):
    for member in ({"mystery": 1}, {"initial_state": "mystery"}):
        reply = any_worker.call("POST", "/connectors", {"name": "a", "config": source} | member)
        status, message = reply.error
        assert status == or_kafkas_500(any_worker, 400)
        assert "mystery" in message.lower()


@pytest.mark.klamm_only("Kafka's worker sets no limit")
def test_huge_and_deep_bodies_are_refused(any_worker):
    assert any_worker.request("POST", "/connectors", b"[" * 100_000).error == (400, ANY)
    claim = JSON | {"Content-Length": str(1 << 32)}
    assert any_worker.request("POST", "/connectors", b"{", claim).error == (413, ANY)


@pytest.mark.full
def test_browsers_are_let_in_only_from_the_origins_named(worker, new_worker, broker):
    def allowed(worker, origin, method="GET", **more):
        reply = worker.request(method, "/connectors", None, {"Origin": origin, **more})
        return reply.headers.get("access-control-allow-origin")

    console, other = "http://console.example", "http://other.example"
    assert allowed(worker, console) is None
    settings = {"access.control.allow.origin": console, "access.control.allow.methods": "GET,PUT"}
    open_worker = new_worker(broker.address, settings).start()
    assert [allowed(open_worker, origin) for origin in (console, other)] == [console, None]
    asks = {
        "Access-Control-Request-Method": "PUT",
        "Access-Control-Request-Headers": "content-type",
    }
    assert allowed(open_worker, console, "OPTIONS", **asks) == console


# Creating, reading, changing and deleting


def test_post_creates_a_connector(any_worker, source):
    name = unique_name()
    reply = any_worker.call("POST", "/connectors", {"name": name, "config": source})
    assert reply.status == 201
    assert reply.headers["location"] == f"{any_worker.url}/connectors/{name}"
    # A group makes tasks later.
    assert reply.json == info(name, source, 1) | (
        {"tasks": ANY} if any_worker.is_distributed else {}
    )

    status = any_worker.wait_until_running(name)
    running = {"state": "RUNNING", "worker_id": any_worker.id, "version": Begins("")}
    task = {"id": 0} | running
    assert status == {"name": name, "connector": running, "tasks": [task], "type": "source"}
    assert any_worker.get(connector_path(name, "tasks", 0, "status")) == task
    assert any_worker.get("/connectors") == [name]
    assert any_worker.get(connector_path(name)) == info(name, source, 1)
    assert any_worker.get(connector_path(name, "config")) == source | {"name": name}
    task_class = {"task.class": "org.apache.kafka.connect.file.FileStreamSourceTask"}
    assert any_worker.get(connector_path(name, "tasks")) == [
        {"id": {"connector": name, "task": 0}, "config": source | {"name": name} | task_class}
    ]

    again = any_worker.call("POST", "/connectors", {"name": name, "config": source})
    assert again.error == (409, Begins(f"Connector {name} already exists"))


def test_the_list_expands(any_worker, source, sink):
    first, second = any_worker.create(source), any_worker.create(sink)
    infos = {first: info(first, source, 1), second: info(second, sink, 1, "sink")}
    statuses = {name: any_worker.status(name) for name in infos}
    assert sorted(any_worker.get("/connectors")) == sorted(infos)
    assert any_worker.get("/connectors?expand=info") == {n: {"info": infos[n]} for n in infos}
    assert any_worker.get("/connectors?expand=status&expand=info") == {
        name: {"status": statuses[name], "info": infos[name]} for name in infos
    }
    assert any_worker.get("/connectors?expand=nope") == {first: {}, second: {}}


def test_put_creates_and_then_replaces(any_worker, client, source, path):
    name = unique_name()
    created = any_worker.call("PUT", connector_path(name, "config"), source)
    assert created.status == 201
    assert created.headers["location"] == f"{any_worker.url}/connectors/{name}"
    any_worker.wait_until_running(name)

    other, other_path = client.create_topic(), path.with_name("other")
    append_lines(other_path, ["a"])
    changed = file_source(other_path, other.name)
    replaced = any_worker.call("PUT", connector_path(name, "config"), changed)
    assert (replaced.status, replaced.json) == (200, info(name, changed, 1))
    wait_for_texts(client, other, ["a"])


def test_patch_sets_and_removes_keys(any_worker, source):
    name = any_worker.create(source | {"batch.size": "5"})
    route = connector_path(name, "config")
    patched = source | {"errors.tolerance": "all"}
    reply = any_worker.call("PATCH", route, {"batch.size": None, "errors.tolerance": "all"})
    assert (reply.status, reply.json) == (200, info(name, patched, 1))
    wait_until(lambda: "errors.tolerance" in any_worker.task_configs(name)[0], "a new task")

    missing = 'Missing required configuration "topic" which has no default value.'
    refused = any_worker.call("PATCH", route, {"topic": None})
    assert refused.error == (400, Begins(INVALID.format(1) + missing))
    assert any_worker.get(route) == patched | {"name": name}


def test_tasks_come_and_go_with_tasks_max(any_worker, sink):
    name = any_worker.create(sink | {"tasks.max": 3}, tasks=3)
    for count in (1, 2):
        any_worker.reconfigure(name, sink | {"tasks.max": count})
        any_worker.wait_until_running(name, count)
        assert len(any_worker.task_configs(name)) == count


def test_delete_removes_the_connector_and_its_tasks(any_worker, broker, sink):
    name = any_worker.create(sink)
    group = Group(broker, f"connect-{name}")
    group.wait_for_state("Stable")
    reply = any_worker.call("DELETE", connector_path(name))
    assert (reply.status, reply.body) == (204, b"")
    wait_for_value(lambda: any_worker.status(name), None)
    assert any_worker.call("GET", connector_path(name)).status == 404
    assert any_worker.get("/connectors") == []
    group.wait_for_state("Empty")


def test_numbers_and_booleans_become_strings(any_worker, source):
    config = source | {"tasks.max": 1, "errors.log.enable": True, "ratio": 1.5}
    created = any_worker.ok("POST", "/connectors", {"name": unique_name(), "config": config})
    assert [created["config"][key] for key in ("tasks.max", "errors.log.enable", "ratio")] == [
        "1",
        "true",
        "1.5",
    ]


def test_a_name_is_trimmed_and_may_hold_any_text(any_worker, source):
    reply = any_worker.call("POST", "/connectors", {"name": ' a b+é"<?#-0 ', "config": source})
    name = 'a b+é"<?#-0'
    assert reply.json["name"] == name
    assert any_worker.wait_until_running(name)["name"] == name
    assert any_worker.get("/connectors/a%20b+%C3%A9%22%3C%3F%23-0")["name"] == name


@pytest.mark.klamm_only("Kafka's worker takes such a name, and then refuses every path that has it")
def test_a_name_with_a_slash_or_a_percent_sign_can_be_reached(any_worker, source):
    reply = any_worker.call("POST", "/connectors", {"name": "a/status%2F", "config": source})
    assert reply.headers["location"] == f"{any_worker.url}/connectors/a%2Fstatus%252F"
    any_worker.wait_until_running("a/status%2F")
    any_worker.delete("a/status%2F")


def test_a_bad_name_is_refused(any_worker, source):
    empty = "Invalid value  for configuration name: String may not be empty"
    control = "Invalid value a\1b for configuration name: String may not contain control sequences"
    for name, error in ((None, empty), ("", empty), ("  ", empty), ("a\1b", control)):
        body = {"config": source} | ({} if name is None else {"name": name})
        reply = any_worker.call("POST", "/connectors", body)
        assert reply.error == (400, Begins(INVALID.format(1) + error))


def test_the_name_in_the_config_must_agree(any_worker, source):
    error = Begins("Connector name configuration (b) doesn't match connector name in the URL (a)")
    config = source | {"name": "b"}
    posted = any_worker.call("POST", "/connectors", {"name": "a", "config": config})
    assert posted.error == (400, error)
    assert any_worker.call("PUT", "/connectors/a/config", config).error == (400, error)


@pytest.mark.klamm_only("Kafka's worker stores the other name")
def test_a_patch_cannot_rename(any_worker, source):
    name = any_worker.create(source)
    reply = any_worker.call("PATCH", connector_path(name, "config"), {"name": "b"})
    assert reply.error == (400, Begins("Connector name configuration (b) doesn't match"))


def test_an_invalid_config_is_refused_with_every_error(any_worker, source):
    config = source | {"tasks.max": "0", "errors.tolerance": "x"}
    status, message = any_worker.call("PUT", "/connectors/a/config", config).error
    assert status == 400
    assert message.split("\n") == [
        INVALID.format(2).strip(),
        Begins("Invalid value 0 for configuration tasks.max: Value must be at least 1"),
        Begins("Invalid value x for configuration errors.tolerance: String must be one of: none"),
        "You can also find the above list of errors at the endpoint "
        "`/connector-plugins/{connectorType}/config/validate`",
    ]
    assert any_worker.get("/connectors") == []


def test_a_missing_or_unknown_class_is_refused(any_worker):
    status, message = any_worker.call("PUT", "/connectors/a/config", {}).error
    assert (status, message) == (400, Begins("Connector config"))
    assert "contains no connector type" in message
    for name in ("Nope", STRING_CONVERTER):
        reply = any_worker.call("PUT", "/connectors/a/config", {"connector.class": name})
        error = f"Failed to find any class that implements Connector and which name matches {name}"
        assert reply.error == (400, Begins(error))


@pytest.mark.klamm_only("Kafka's worker is where they run")
def test_a_java_connector_is_sent_to_kafkas_worker(any_worker):
    config = {"connector.class": "io.debezium.connector.mysql.MySqlConnector"}
    status, message = any_worker.call("PUT", "/connectors/a/config", config).error
    assert status == 400
    assert "JVM plug-ins" in message
    assert "Kafka's own worker" in message


@pytest.mark.parametrize(
    ("method", "route", "body", "message"),
    [
        ("GET", "", None, "Connector x not found"),
        ("DELETE", "", None, "Connector x not found"),
        ("GET", "/config", None, "Connector x not found"),
        ("PATCH", "/config", {"a": "b"}, "Connector x not found"),
        ("GET", "/tasks", None, "Connector x not found"),
        ("GET", "/status", None, "No status found for connector x"),
        ("GET", "/tasks/0/status", None, "No status found for task x-0"),
        ("POST", "/restart?includeTasks=true", None, "Unknown connector: x"),
        ("PUT", "/pause", None, "Unknown connector x"),
        ("PUT", "/resume", None, "Unknown connector x"),
        ("GET", "/offsets", None, "Connector x not found"),
        ("DELETE", "/offsets", None, "Connector x not found"),
        ("PATCH", "/offsets", {"offsets": [{"partition": {"a": 1}}]}, "Connector x not found"),
    ],
)
def test_an_unknown_connector_is_404(any_worker, method, route, body, message):
    assert any_worker.call(method, f"/connectors/x{route}", body).error == (404, Begins(message))


def test_an_unknown_connector_cannot_be_restarted_or_stopped(any_worker):
    name = unique_name()
    for method, route, message in (
        ("POST", "restart", f"Unknown connector: {name}"),
        ("POST", "tasks/0/restart", f"Unknown connector: {name}"),
        ("PUT", "stop", f"Unknown connector {name}"),
    ):
        is_sound = any_worker.is_klamm or any_worker.is_distributed
        expected = (404, Begins(message)) if is_sound else (500, ANY)
        assert any_worker.call(method, connector_path(name, route)).error == expected


def test_an_unknown_task_is_404(any_worker, source):
    name = any_worker.create(source)
    for task in (1, -1):
        reply = any_worker.call("GET", connector_path(name, "tasks", task, "status"))
        assert reply.error == (404, Begins(f"No status found for task {name}-{task}"))
    status, message = any_worker.call("POST", connector_path(name, "tasks", 1, "restart")).error
    assert status == 404
    assert message in (Begins(f"Unknown task: {name}-1"), Begins(f"Task {name}-1 not found"))


# States


def test_a_paused_source_sends_nothing_until_it_is_resumed(any_worker, client, source, path, topic):
    name = any_worker.create(source)
    reply = any_worker.call("PUT", connector_path(name, "pause"))
    assert (reply.status, reply.body) == (202, b"")
    any_worker.wait_for_states(name, "PAUSED", ["PAUSED"])

    append_lines(path, ["a"])
    witness = client.create_topic()
    any_worker.create(file_source(path, witness.name))
    wait_for_texts(client, witness, ["a"])
    assert texts_of(client, topic) == []

    reply = any_worker.call("PUT", connector_path(name, "resume"))
    assert (reply.status, reply.body) == (202, b"")
    any_worker.wait_until_running(name)
    wait_for_texts(client, topic, ["a"])


def test_a_paused_sink_keeps_its_partitions_and_writes_nothing(
    any_worker, broker, client, sink, topic, tmp_path
):
    name = any_worker.create(sink)
    group = Group(broker, f"connect-{name}")
    group.wait_for_state("Stable")
    members = group.member_ids()
    any_worker.pause_connector(name)

    client.append(topic, [b"a"])
    witness = any_worker.create(file_sink(tmp_path / "witness", topic.name))
    wait_until(lambda: any_worker.offsets(witness), "another sink to read the record")
    assert (tmp_path / "out").read_text() == ""

    any_worker.resume_connector(name)
    wait_for_value((tmp_path / "out").read_text, "a\n")
    assert group.member_ids() == members


def test_a_stopped_connector_has_no_tasks(any_worker, client, source, path, topic):
    append_lines(path, ["a"])
    name = any_worker.create(source)
    wait_for_texts(client, topic, ["a"])
    reply = any_worker.call("PUT", connector_path(name, "stop"))
    assert (reply.status, reply.body) == (204, b"")
    any_worker.wait_for_states(name, "STOPPED", [])
    assert any_worker.get(connector_path(name)) == info(name, source, 0)
    assert any_worker.task_configs(name) == []

    append_lines(path, ["b"])
    any_worker.resume_connector(name)
    wait_for_texts(client, topic, ["a", "b"])


def test_a_stopped_connector_stays_so_when_changed_or_restarted(any_worker, source):
    name = any_worker.submit(source, initial_state="STOPPED")
    any_worker.wait_for_states(name, "STOPPED", [])
    any_worker.reconfigure(name, source | {"batch.size": 7})
    assert any_worker.call("POST", connector_path(name, "restart")).status == 204
    any_worker.wait_for_states(name, "STOPPED", [])
    any_worker.resume_connector(name)
    assert any_worker.task_configs(name)[0]["batch.size"] == "7"


@pytest.mark.parametrize("state", ["PAUSED", "stopped"])
def test_a_connector_can_be_created_idle(any_worker, client, source, path, topic, state):
    append_lines(path, ["a"])
    name = any_worker.submit(source, initial_state=state)
    any_worker.wait_for_states(name, state.upper(), [])
    assert texts_of(client, topic) == []
    any_worker.resume_connector(name)
    wait_for_texts(client, topic, ["a"])


def test_a_restart_takes_in_tasks_only_when_asked(any_worker, broker, sink):
    """A task that restarts joins its consumer group as a new member."""
    name = any_worker.create(sink | {"tasks.max": 2}, tasks=2)
    group = Group(broker, f"connect-{name}")

    def members_once(kept, of):
        def settled():
            members = group.member_ids()
            return len(members) == 2 and len(members & of) == kept and members

        found = wait_until(settled, f"{kept} of the members to remain")
        any_worker.wait_until_running(name, 2)
        return found

    def restart(route):
        reply = any_worker.call("POST", connector_path(name, route))
        return reply.status, reply.json and states(reply.json)

    first = members_once(0, set())
    assert restart("restart") == (204, None)
    any_worker.wait_until_running(name, 2)
    assert restart("restart?includeTasks=true&onlyFailed=true") == (202, ["RUNNING"] * 3)
    assert restart("tasks/1/restart") == (204, None)
    second = members_once(1, first)
    assert restart("restart?includeTasks=true") == (202, ["RESTARTING"] * 3)
    members_once(0, second)


# Topics


def test_topics_are_tracked_until_they_are_reset(any_worker, source, sink, path, topic):
    append_lines(path, ["a"])
    for name in (any_worker.create(source), any_worker.create(sink)):
        route = connector_path(name, "topics")
        wait_for_value(lambda r=route: any_worker.get(r), {name: {"topics": [topic.name]}})
    reply = any_worker.call("PUT", f"{route}/reset")
    assert (reply.status, reply.body) == (202, b"")
    wait_for_value(lambda: any_worker.get(route), {name: {"topics": []}})
    append_lines(path, ["b"])
    wait_for_value(lambda: any_worker.get(route), {name: {"topics": [topic.name]}})


def test_an_unknown_connector_has_no_topics(any_worker):
    assert any_worker.get("/connectors/x/topics") == {"x": {"topics": []}}
    assert any_worker.call("PUT", "/connectors/x/topics/reset").status == 202


@pytest.mark.full
def test_topic_tracking_can_be_switched_off(new_worker, broker):
    worker = new_worker(broker.address, {"topic.tracking.allow.reset": "false"}).start()
    assert worker.request("GET", "/connectors/x/topics").status == 200
    reply = worker.request("PUT", "/connectors/x/topics/reset")
    assert reply.error == (403, Begins("Topic tracking reset is disabled."))

    worker.settings["topic.tracking.enable"] = "false"
    worker.restart()
    for method, route in (("GET", "/connectors/x/topics"), ("PUT", "/connectors/x/topics/reset")):
        assert worker.request(method, route).error == (403, Begins("Topic tracking is disabled."))


# Loggers


def test_the_log_level_can_be_changed(any_worker):
    route = "/admin/loggers/root"
    before, began_ms = any_worker.get(route)["level"], now_ms()
    reply = any_worker.call("PUT", route, {"level": "debug"})
    assert reply.status == 200
    assert isinstance(reply.json, list)
    logger = any_worker.get(route)
    assert logger == {"level": "DEBUG", "last_modified": ANY}
    assert began_ms <= logger["last_modified"] <= now_ms()
    assert any_worker.get("/admin/loggers")["root"] == logger

    assert any_worker.call("PUT", f"{route}?scope=cluster", {"level": before}).status == 204
    wait_for_value(lambda: any_worker.get(route)["level"], before)


def test_a_bad_logger_or_level_is_refused(any_worker):
    reply = any_worker.call("GET", "/admin/loggers/nope")
    assert reply.error == (404, Begins("Logger nope not found."))
    reply = any_worker.call("PUT", "/admin/loggers/root", {"level": "x"})
    assert reply.error == (404, Begins("invalid log level 'x'."))
    reply = any_worker.call("PUT", "/admin/loggers/root", {})
    assert reply.error == (400, Begins("Desired 'level' parameter was not specified in request."))


@pytest.mark.full
def test_admin_routes_can_have_a_listener_of_their_own(new_worker, broker):
    address = broker.reserve_port().address
    worker = new_worker(broker.address, {"admin.listeners": f"http://{address}"}).start()
    assert worker.request("GET", "/admin/loggers").status == 404
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        connection.request("GET", "/admin/loggers/root")
        assert "level" in json.load(connection.getresponse())


# Plug-ins


def test_plug_ins_are_listed(any_worker):
    def listed(query):
        plugins = any_worker.get(f"/connector-plugins{query}")
        assert plugins == [{"class": ANY, "type": ANY, "version": Begins("")}] * len(plugins)
        return {(plugin["class"], plugin["type"]) for plugin in plugins}

    connectors = listed("")
    assert connectors >= {(FILE_SOURCE, "source"), (FILE_SINK, "sink")}
    assert {kind for _, kind in connectors} == {"source", "sink"}
    assert listed("?connectorsOnly=false") >= connectors | {
        (JSON_CONVERTER, "converter"),
        (JSON_CONVERTER, "header_converter"),
        (REGEX_ROUTER, "transformation"),
        (TOPIC_NAME_MATCHES, "predicate"),
    }


def test_a_plug_in_describes_its_settings(any_worker):
    def described(plugin):
        return {key["name"]: key for key in any_worker.get(f"/connector-plugins/{plugin}/config")}

    keys = described(FILE_SOURCE)
    assert keys["topic"] == {
        "name": "topic",
        "type": "STRING",
        "required": True,
        "default_value": None,
        "importance": "HIGH",
        "documentation": Begins(""),
        "group": None,
        "order_in_group": -1,
        "width": "NONE",
        "display_name": "topic",
        "dependents": [],
    }
    assert (keys["batch.size"]["type"], keys["batch.size"]["default_value"]) == ("INT", "2000")
    assert (keys["tasks.max"]["group"], keys["tasks.max"]["default_value"]) == ("Common", "1")
    assert described("FileStreamSource") == described("FileStreamSourceConnector") == keys
    assert set(described("RegexRouter")) == {"regex", "replacement"}
    assert described("JsonConverter")["schemas.enable"]["default_value"] == "true"
    reply = any_worker.call("GET", "/connector-plugins/nope/config")
    assert reply.error == (404, Begins("Unknown plugin nope."))


def validate(worker, config):
    return worker.ok(
        "PUT", f"/connector-plugins/{config['connector.class']}/config/validate", config
    )


def errors_in(result):
    errors = {entry["value"]["name"]: entry["value"]["errors"] for entry in result["configs"]}
    assert result["error_count"] == sum(map(len, errors.values()))
    return {key: found for key, found in errors.items() if found}


def test_validation_shows_each_setting_and_creates_nothing(any_worker, source):
    routing = {"transforms": "t", "transforms.t.type": REGEX_ROUTER, "transforms.t.regex": "a"}
    result = validate(any_worker, source | routing | {"name": "a", "transforms.t.replacement": "b"})
    assert result == {"name": FILE_SOURCE, "error_count": 0, "groups": ANY, "configs": ANY}
    assert {"Common", "Transforms", "Error Handling", "Transforms: t"} <= set(result["groups"])
    entries = {entry["definition"]["name"]: entry for entry in result["configs"]}
    assert entries["tasks.max"]["value"] == {
        "name": "tasks.max",
        "value": "1",
        "recommended_values": [],
        "errors": [],
        "visible": True,
    }
    assert entries["topic"]["value"]["value"] == source["topic"]
    assert entries["transforms.t.regex"]["definition"]["group"] == "Transforms: t"
    assert REGEX_ROUTER in entries["transforms.t.type"]["value"]["recommended_values"]
    assert any_worker.get("/connectors") == []


def missing(key):
    return {key: f'Missing required configuration "{key}" which has no default value.'}


def invalid(key, value, why):
    return {key: value}, {key: f"Invalid value {value} for configuration {key}: {why}"}


def on_both(error):
    return {"topics": error, "topics.regex": error}


DEAD_LETTERS = {"errors.deadletterqueue.topic.name": "d"}
MISTAKES = [
    invalid("tasks.max", "0", "Value must be at least 1"),
    invalid("errors.retry.timeout", "x", "Not a number of type LONG"),
    invalid("errors.log.enable", "x", "Expected value to be either true or false"),
    invalid("errors.tolerance", "x", "String must be one of: none, all"),
    invalid("value.converter", "Nope", "Class Nope could not be found."),
    ({"name": ...}, missing("name")),
    ({"x": None}, {"x": "Null value can not be supplied as the configuration value."}),
    ({"topics": ...}, on_both("Must configure one of topics or topics.regex")),
    ({"topics": " "}, on_both("Must configure one of topics or topics.regex")),
    ({"topics.regex": "b"}, on_both("topics and topics.regex are mutually exclusive options")),
    (
        {"topics": ..., "topics.regex": "("},
        {"topics.regex": "Invalid value ( for configuration topics.regex: Invalid regex: "},
    ),
    (
        DEAD_LETTERS | {"topics": "a, d"},
        {"topics": "The DLQ topic 'd' may not be included in the list of topics"},
    ),
    (
        DEAD_LETTERS | {"topics": ..., "topics.regex": "d.*"},
        {"topics.regex": "The DLQ topic 'd' may not be matched by the regex for the topics"},
    ),
    ({"transforms": "t"}, missing("transforms.t.type")),
    ({"predicates": "p"}, missing("predicates.p.type")),
    (
        {"transforms": "t", "transforms.t.type": REGEX_ROUTER, "transforms.t.regex": "a"},
        missing("transforms.t.replacement"),
    ),
    (
        {"transforms": "t", "transforms.t.type": "Nope"},
        invalid("transforms.t.type", "Nope", "Class Nope could not be found.")[1],
    ),
    (
        {"value.converter": JSON_CONVERTER, "value.converter.schemas.enable": "x"},
        {"value.converter.schemas.enable": "Invalid value x for configuration "},
    ),
]


@pytest.mark.parametrize(("change", "errors"), MISTAKES, ids=[",".join(c) for c, _ in MISTAKES])
def test_validation_puts_each_error_on_its_setting(worker, change, errors):
    config = {"name": "a", "connector.class": FILE_SINK, "topics": "a"} | change
    result = validate(worker, {key: value for key, value in config.items() if value is not ...})
    assert errors_in(result) == {key: [Begins(error)] for key, error in errors.items()}


def test_validation_needs_the_class_of_its_route(any_worker):
    route = "/connector-plugins/FileStreamSink/config/validate"
    reply = any_worker.call("PUT", route, {"connector.class": "FileStreamSource"})
    error = "Included connector type FileStreamSource does not match request type FileStreamSink"
    assert reply.error == (400, Begins(error))

    status, message = any_worker.call("PUT", route, {}).error
    assert status in (400, 500)
    assert "contains no connector type" in message
    route = "/connector-plugins/Nope/config/validate"
    status, message = any_worker.call("PUT", route, {"connector.class": "Nope"}).error
    assert status in (400, 500)
    assert "Failed to find any class that implements Connector" in message
