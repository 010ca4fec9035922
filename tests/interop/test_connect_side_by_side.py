"""One script of requests, sent to Kafka's worker and to the one under test, gets the same replies.

The script leaves out the mistakes that crash Kafka's handlers; tests/blackbox has those.
"""

from unittest.mock import ANY

import pytest

from harness.client import unique_name
from harness.connect import KAFKA, Begins, append_lines, file_sink, file_source
from harness.groups import Group
from harness.wait import wait_for_value

pytestmark = pytest.mark.full

# Each program has its own version and prose, and its own set of plug-ins to recommend.
OWN_MEMBERS = {"version", "commit", "documentation", "recommended_values", "last_modified"}
UNKNOWN_CLASS = "Failed to find any class that implements Connector and which name matches Nope"


def script(worker, broker, topic, path):
    """Yields each request, and waits between them for what they set off."""
    source = file_source(path, topic.name)
    sink = file_sink(path.with_name("out"), topic.name) | {"tasks.max": "2"}
    sink["consumer.override.heartbeat.interval.ms"] = "100"

    def reads(name):
        for route in ("", "/config", "/status", "/tasks", "/tasks/0/status", "/tasks/9/status"):
            yield "GET", f"/connectors/{name}{route}"

    for route in ("/", "/health", "/connectors", "/connectors/", "/nope", "/admin/loggers/nope"):
        yield "GET", route
    yield "DELETE", "/connectors"
    yield "POST", "/connectors", b"{}", {"Content-Type": "text/plain"}
    yield "PUT", "/admin/loggers/root", {}
    yield "PUT", "/admin/loggers/root", {"level": "loud"}
    yield from reads("x")
    yield "GET", "/connectors/x/tasks-config"
    yield "GET", "/connectors/x/topics"
    yield "GET", "/connectors/x/offsets"
    yield "GET", "/connector-plugins/nope/config"
    for route in ("pause", "resume", "topics/reset"):
        yield "PUT", f"/connectors/x/{route}"
    yield "POST", "/connectors/x/restart?onlyFailed=true"
    yield "DELETE", "/connectors/x"
    for config in (
        {"connector.class": "Nope"},
        {"connector.class": "FileStreamSource"},
        {"connector.class": "FileStreamSink"},
        source | {"name": "other"},
        source | {"x": None},
        source | {"tasks.max": "0", "errors.tolerance": "some", "batch.size": "many"},
        source | {"transforms": "t", "predicates": "p"},
        sink | {"topics.regex": ".*"},
    ):
        yield "PUT", "/connectors/x/config", config
    yield "POST", "/connectors", {"name": " ", "config": source}

    for name, config, tasks in (("source", source, 1), ("sink", sink, 2)):
        route = f"/connectors/{name}"
        yield "POST", "/connectors", {"name": name, "config": config, "initial_state": "STOPPED"}
        worker.wait_for_states(name, "STOPPED", [])
        yield "POST", "/connectors", {"name": name, "config": config}
        yield from reads(name)
        yield "GET", f"{route}/offsets"
        yield "PUT", f"{route}/resume"
        worker.wait_until_running(name, tasks)
        wait_for_value(lambda n=name: len(worker.offsets(n)), 1)
        wait_for_value(lambda n=name, r=route: worker.get(f"{r}/topics")[n]["topics"], [topic.name])
        yield from reads(name)
        yield "GET", "/connectors?expand=status&expand=info"
        yield "POST", f"{route}/restart?includeTasks=true&onlyFailed=true"
        yield "DELETE", f"{route}/offsets"
        yield "PUT", f"{route}/config", config
        worker.wait_until_running(name, tasks)
        yield "PUT", f"{route}/pause"
        worker.wait_for_states(name, "PAUSED", ["PAUSED"] * tasks)
        yield "GET", f"{route}/status"
        yield "PUT", f"{route}/stop"
        worker.wait_for_states(name, "STOPPED", [])
        yield "PATCH", f"{route}/config", {"extra": "1", "tasks.max": None}

        if name == "sink":
            Group(broker, "connect-sink").wait_for_state("Empty")
            partition, offset = (
                {"kafka_topic": topic.name, "kafka_partition": 0},
                {"kafka_offset": 1},
            )
            yield "PATCH", f"{route}/offsets", {"offsets": [{"partition": {}, "offset": offset}]}
        else:
            partition, offset = {"filename": str(path)}, {"position": 1}
        yield "PATCH", f"{route}/offsets", {"offsets": []}
        yield "PATCH", f"{route}/offsets", {"offsets": [{"partition": partition, "offset": offset}]}
        yield "GET", f"{route}/offsets"
        yield "DELETE", f"{route}/offsets"
        yield "GET", f"{route}/offsets"
        yield "DELETE", route
        wait_for_value(lambda n=name: worker.status(n), None)
        yield "GET", "/connectors"


def neutral(value, worker):
    """A reply's JSON, without what two workers cannot share."""
    if isinstance(value, dict):
        return {k: "..." if k in OWN_MEMBERS else neutral(v, worker) for k, v in value.items()}
    if isinstance(value, list):
        return [neutral(each, worker) for each in value]
    return value.replace(worker.id, "WORKER") if isinstance(value, str) else value


def transcript(worker, *args):
    lines = []
    for request in script(worker, *args):
        reply = (worker.request if len(request) == 4 else worker.call)(*request)
        headers = {name: reply.headers.get(name) for name in ("content-type", "location")}
        body = reply.json
        if reply.status >= 400:
            body["message"] = body["message"].split("\n")
        elif reply.status == 202 and body:  # Kafka lists a restart's tasks in any order.
            body["tasks"].sort(key=lambda task: task["id"])
        lines.append(neutral([repr(request), reply.status, headers, body], worker))
    return lines


def allowing_more_words(line):
    request, status, headers, body = line
    if status >= 400:
        lines = [UNKNOWN_CLASS if UNKNOWN_CLASS in each else each for each in body["message"]]
        body = body | {"message": list(map(Begins, lines))}
        headers = headers | {"content-type": headers["content-type"] or ANY}  # Jetty leaves it out.
    return [request, status, headers, body]


@pytest.mark.parametrize("mode", ["standalone", "distributed"])
def test_replies_are_kafkas(new_worker, program, broker, topic, tmp_path, mode):
    append_lines(tmp_path / "in", ["a", "b"])
    transcripts = []
    for each in (KAFKA, program):
        group = unique_name("connect") if mode == "distributed" else None
        worker = new_worker(broker.address, group=group, program=each).start()
        transcripts.append(transcript(worker, broker, topic, tmp_path / "in"))
        if worker.is_klamm:
            worker.stop()
        else:  # Its Jetty may hang as it shuts down.
            worker.kill()
    pairs = zip(map(allowing_more_words, transcripts[0]), transcripts[1], strict=True)
    differences = [f"Kafka: {theirs}\nhere:  {ours}" for theirs, ours in pairs if theirs != ours]
    assert not differences, "\n".join(differences)


def test_settings_are_described_as_kafkas(new_worker, program, broker):
    """Every setting that Kafka shows for a file connector, but for the versions of plug-ins."""

    def described(worker):
        found = {}
        for config in (file_source("a", "t"), file_sink("a", "t")):
            plugin = config["connector.class"]
            route = f"/connector-plugins/{plugin}/config/validate"
            for entry in worker.ok("PUT", route, config | {"name": "a"})["configs"]:
                if entry["definition"]["group"] is None:  # The ABI gives keys no importance.
                    del entry["definition"]["importance"]
                found[plugin, entry["value"]["name"]] = neutral(entry, worker)
        return {key: entry for key, entry in found.items() if not key[1].endswith(".version")}

    theirs = described(new_worker(broker.address, program=KAFKA).start())
    ours = described(new_worker(broker.address, program=program).start())
    differences = [
        f"Kafka: {entry}\nhere:  {ours.get(key)}"
        for key, entry in theirs.items()
        if entry != ours.get(key)
    ]
    assert not differences, "\n".join(differences)
