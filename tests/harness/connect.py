"""A Connect worker, Klamm's or Kafka's, with its own folder and loopback port, and its REST API."""

import base64
import dataclasses
import http.client
import json
import ssl
import urllib.parse
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from harness import kafka
from harness.client import Client, RefusedError, Topic, unique_name
from harness.groups import Group
from harness.node import Node, Process, Program, Settings
from harness.placement import build_plugin
from harness.wait import wait_for_value, wait_until

KAFKA = Program(None, jvm_options="-XX:TieredStopAtLevel=1")

FILE_SOURCE = "org.apache.kafka.connect.file.FileStreamSourceConnector"
FILE_SINK = "org.apache.kafka.connect.file.FileStreamSinkConnector"
STRING_CONVERTER = "org.apache.kafka.connect.storage.StringConverter"
JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"
BYTE_ARRAY_CONVERTER = "org.apache.kafka.connect.converters.ByteArrayConverter"

SECRET_PROVIDERS = {
    "config.providers": "file,env",
    "config.providers.file.class": "org.apache.kafka.common.config.provider.FileConfigProvider",
    "config.providers.env.class": "org.apache.kafka.common.config.provider.EnvVarConfigProvider",
}
# For a worker that is to be killed: its sinks' partitions are then free in 3 s, and not in 45.
QUICK_EVICTION = {"consumer.session.timeout.ms": 3000, "consumer.heartbeat.interval.ms": 100}

REPLY_TIMEOUT_S = 100  # Kafka's worker gives up on a request after 90.


@dataclasses.dataclass(frozen=True, eq=False)
class Begins:
    """Equal to any text that begins so. Klamm's messages are Kafka's, and may then say more."""

    prefix: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and other.startswith(self.prefix)


@dataclasses.dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # Names are in lower case.
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body) if self.body else None

    @property
    def error(self) -> tuple[int, str]:
        """The status and message of a reply that has to be an error in Kafka's form."""
        body = self.json
        if body != {"error_code": self.status, "message": Begins("")}:
            raise ValueError(f"not an error: {self}")
        return self.status, body["message"]

    @property
    def is_about_a_rebalance(self) -> bool:
        """Whether the worker asks to be tried again once its group has settled."""
        words = (b"rebalance", b"stale config", b"conflicting operation")
        return self.status in (409, 500) and any(word in self.body.lower() for word in words)


def connector_path(name: str, *more: str | int) -> str:
    return "/".join(["/connectors", urllib.parse.quote(name, safe=""), *map(str, more)])


def basic(user: str, password: str) -> dict[str, str]:
    """The header of a login."""
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def http_request(
    address: str,
    method: str,
    path: str,
    data: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
) -> Reply:
    connection = (
        http.client.HTTPSConnection(address, timeout=REPLY_TIMEOUT_S, context=tls)
        if tls
        else http.client.HTTPConnection(address, timeout=REPLY_TIMEOUT_S)
    )
    try:
        connection.request(method, path, data, headers or {})
        reply = connection.getresponse()
        named = {name.lower(): value for name, value in reply.getheaders()}
        return Reply(reply.status, named, reply.read())
    finally:
        connection.close()


def as_strings(config: Settings) -> dict[str, str]:
    return {key: str(value) for key, value in config.items() if value is not None}


def write_properties(path: Path, settings: Settings) -> Path:
    escaped = ((key, value.replace("\\", "\\\\")) for key, value in as_strings(settings).items())
    path.write_text("".join(f"{key}={value}\n" for key, value in escaped))
    return path


def group_settings(group: str) -> dict[str, str | int | None]:
    """What the workers of one group have in common, tuned so that it settles in moments."""
    return {
        "group.id": group,
        "config.storage.topic": f"{group}-configs",
        "offset.storage.topic": f"{group}-offsets",
        "status.storage.topic": f"{group}-status",
        "config.storage.replication.factor": 1,
        "offset.storage.replication.factor": 1,
        "status.storage.replication.factor": 1,
        "offset.storage.partitions": 2,
        "status.storage.partitions": 2,
        "heartbeat.interval.ms": 100,
        "session.timeout.ms": 6000,
        "scheduled.rebalance.max.delay.ms": 0,
    }


class Worker(Process):
    """Standalone, or distributed if it has a group. `settings` may change between starts."""

    noun = "worker"

    def __init__(
        self,
        program: Program,
        folder: Path,
        bootstrap_servers: str,
        settings: Settings | None = None,
        *,
        group: str | None = None,
    ) -> None:
        super().__init__(program, folder)
        self.id = self.reserve_port().address  # As statuses name it.
        self.url = f"http://{self.id}"
        self.tls: ssl.SSLContext | None = None  # These two are for the test's own requests.
        self.login: Mapping[str, str] = {}
        standalone = {"offset.storage.file.filename": str(folder / "offsets")}
        self.settings: dict[str, str | int | None] = {
            "bootstrap.servers": bootstrap_servers,
            "listeners": self.url,
            "key.converter": STRING_CONVERTER,
            "value.converter": STRING_CONVERTER,
            "offset.flush.interval.ms": 100,
            # Kafka's default, which scans every jar, takes many seconds.
            "plugin.discovery": "service_load",
            **(group_settings(group) if group else standalone),
            **(settings or {}),
        }

    def __repr__(self) -> str:
        return f"<worker {self.id}>"

    @property
    def is_distributed(self) -> bool:
        return self.settings.get("group.id") is not None

    # The process.

    def launch(
        self,
        args: Sequence[str | Path] = (),
        *,
        env: Mapping[str, str] | None = None,
        wrapper: Sequence[str] = (),
    ) -> None:
        """Runs it in its folder, without waiting. `args` follow the worker's file.

        `wrapper` is a command, such as taskset, that ends by executing its arguments.
        """
        files = [write_properties(self.folder / "worker.properties", self.settings), *args]
        mode = "distributed" if self.is_distributed else "standalone"
        self._spawn(["connect" if self.is_klamm else f"connect-{mode}", *files], env, wrapper)

    def wait_until_ready(self) -> None:
        def is_healthy() -> bool:
            try:
                return self.request("GET", "/health").status == 200
            except OSError:
                return False

        self._await_readiness(is_healthy)

    def start(
        self,
        args: Sequence[str | Path] = (),
        *,
        env: Mapping[str, str] | None = None,
        wrapper: Sequence[str] = (),
    ) -> Self:
        self.launch(args, env=env, wrapper=wrapper)
        self.wait_until_ready()
        return self

    def restart(self, how: str = "stop", args: Sequence[str | Path] = ()) -> None:
        """Ends the worker by "stop" or "kill", and starts it on the same port and folder."""
        {"stop": self.stop, "kill": self.kill}[how]()
        self.start(args)

    # The REST API.

    def request(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        """One request, whatever comes of it. A body goes as JSON, unless it is bytes."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        if headers is None:
            headers = {} if data is None else {"Content-Type": "application/json"}
        return http_request(self.id, method, path, data, {**self.login, **headers}, self.tls)

    def call(self, method: str, path: str, body: Any = None) -> Reply:
        """As request(), but tries again while the answer is that the group is rebalancing."""

        def settled() -> Reply | None:
            reply = self.request(method, path, body)
            return None if reply.is_about_a_rebalance else reply

        return wait_until(settled, f"the group to settle for {method} {path}")

    def ok(self, method: str, path: str, body: Any = None) -> Any:
        """The JSON of a reply that has to be a success."""
        reply = self.call(method, path, body)
        if reply.status >= 300:
            raise RefusedError(f"{method} {path}: {reply.status} {reply.body.decode()}")
        return reply.json

    def get(self, path: str) -> Any:
        return self.ok("GET", path)

    def submit(self, config: Settings, name: str | None = None, **fields: Any) -> str:
        """Creates a connector, without waiting for it to run, and returns its name."""
        name = name or unique_name("connector")
        self.ok("POST", "/connectors", {"name": name, "config": as_strings(config), **fields})
        return name

    def create(self, config: Settings, name: str | None = None, *, tasks: int = 1) -> str:
        """Creates a connector, and returns its name once it and so many tasks run."""
        name = self.submit(config, name)
        self.wait_until_running(name, tasks)
        return name

    def reconfigure(self, name: str, config: Settings) -> None:
        self.ok("PUT", connector_path(name, "config"), as_strings(config))

    def status(self, name: str) -> Any:
        """None until the connector has one."""
        reply = self.call("GET", connector_path(name, "status"))
        return reply.json if reply.status == 200 else None

    def wait_for_status(self, name: str, is_wanted: Callable[[Any], bool], what: str) -> Any:
        def wanted() -> Any:
            self.check()
            status = self.status(name)
            return status if status and is_wanted(status) else None

        try:
            return wait_until(wanted, f"{name} to {what}")
        except TimeoutError as error:
            raise TimeoutError(f"{error}; have {self.status(name)}") from None

    def wait_for_states(self, name: str, connector: str, tasks: Sequence[str]) -> Any:
        """The status, once it shows these states."""
        wanted = [connector, *tasks]
        return self.wait_for_status(name, lambda status: states(status) == wanted, f"be {wanted}")

    def wait_until_running(self, name: str, tasks: int = 1) -> Any:
        """Gives up as soon as anything has failed."""
        wanted = ["RUNNING"] * (1 + tasks)
        status = self.wait_for_status(
            name,
            lambda status: states(status) == wanted or "FAILED" in states(status),
            f"run {tasks} tasks",
        )
        if states(status) != wanted:
            raise RefusedError(status)
        return status

    def wait_for_failure(self, name: str) -> str:
        """The trace of the connector or of its first failed task."""
        status = self.wait_for_status(name, lambda status: "FAILED" in states(status), "fail")
        parts = [status["connector"], *status["tasks"]]
        return str(next(part["trace"] for part in parts if part["state"] == "FAILED"))

    def pause_connector(self, name: str, tasks: int = 1) -> None:
        self.ok("PUT", connector_path(name, "pause"))
        self.wait_for_states(name, "PAUSED", ["PAUSED"] * tasks)

    def resume_connector(self, name: str, tasks: int = 1) -> None:
        self.ok("PUT", connector_path(name, "resume"))
        self.wait_until_running(name, tasks)

    def stop_connector(self, name: str) -> None:
        self.ok("PUT", connector_path(name, "stop"))
        self.wait_for_states(name, "STOPPED", [])

    def task_configs(self, name: str) -> list[dict[str, str]]:
        return [task["config"] for task in self.get(connector_path(name, "tasks"))]

    def offsets(self, name: str) -> list[dict[str, Any]]:
        """Each has a partition and an offset. They are sorted by partition."""
        found = self.get(connector_path(name, "offsets"))["offsets"]
        return sorted(found, key=lambda entry: sorted(entry["partition"].items()))

    def wait_for_position(self, name: str, path: Path) -> None:
        """Waits until a file source has stored that it has sent all of the file."""

        def position() -> Any:
            found = (e for e in self.offsets(name) if e["partition"] == {"filename": str(path)})
            return next((entry["offset"]["position"] for entry in found), None)

        wait_for_value(position, path.stat().st_size)

    def task_owners(self, name: str) -> list[str | None]:
        """The id of the worker that runs each task, or None where the task is not running."""
        tasks = (self.status(name) or {"tasks": []})["tasks"]
        return [task["worker_id"] if task["state"] == "RUNNING" else None for task in tasks]

    def delete(self, name: str) -> None:
        self.ok("DELETE", connector_path(name))
        wait_until(lambda: name not in self.get("/connectors"), f"{name} to go")

    def delete_all(self) -> None:
        for name in self.get("/connectors"):
            self.call("DELETE", connector_path(name))  # Another worker may have been first.
        wait_until(lambda: not self.get("/connectors"), "the connectors to go")


def states(status: Any) -> list[str]:
    """The connector's state, and then each task's."""
    return [part["state"] for part in (status["connector"], *status["tasks"])]


def file_source(path: Path, topic: str) -> dict[str, str]:
    return {"connector.class": FILE_SOURCE, "file": str(path), "topic": topic}


def file_sink(path: Path, topics: str) -> dict[str, str]:
    return {"connector.class": FILE_SINK, "file": str(path), "topics": topics}


def append_lines(path: Path, lines: Sequence[str]) -> None:
    with path.open("a") as file:
        file.write("".join(f"{line}\n" for line in lines))


def lines_of(path: Path) -> list[str]:
    """The whole lines of a file that something may be writing, or has yet to create."""
    return path.read_bytes().decode(errors="replace").split("\n")[:-1] if path.exists() else []


def numbered(word: str, count: int = 3) -> list[str]:
    return [f"{word}-{index}" for index in range(count)]


def without_repeats(lines: Iterable[str]) -> list[str]:
    """What a reader that ignores redeliveries sees."""
    return list(dict.fromkeys(lines))


def send_lines(client: Client, topic: Topic, lines: Iterable[str], partition: int = 0) -> None:
    client.append(topic, [line.encode() for line in lines], partition)


def texts_of(client: Client, topic: Topic, partition: int = 0) -> list[str]:
    return [(value or b"").decode() for value in client.read_values(topic, partition)]


def wait_for_texts(client: Client, topic: Topic, expected: Sequence[str]) -> None:
    wait_for_value(lambda: texts_of(client, topic), list(expected))


def wait_for_lines(path: Path, expected: Sequence[str]) -> None:
    wait_for_value(lambda: lines_of(path), list(expected))


def stored(client: Client, topic_name: str) -> list[tuple[str, Any]]:
    """The keys and parsed values in one of a group's three topics, partition by partition."""
    topic = client.find_topic(topic_name)
    return [
        ((record.key or b"").decode(), record.value and json.loads(record.value))
        for partition in range(len(client.metadata(topic_name).partitions))
        for record in client.read_records(topic, partition)
    ]


def build_reluctant_transform(program: Program, folder: Path) -> dict[str, str]:
    """Builds tests.Reluctant for that program's worker, and returns the settings that load it."""
    if program.is_klamm:
        build_plugin("tests/plugins/reluctant_transform.c", folder)
    else:
        classes, source = folder / "reluctant", kafka.ROOT / "tests/plugins/Reluctant.java"
        kafka.run("javac", "-cp", kafka.tool("connect-classpath").strip(), "-d", classes, source)
        services = classes / "META-INF/services"
        services.mkdir(parents=True)
        manifest = services / "org.apache.kafka.connect.transforms.Transformation"
        manifest.write_text("tests.Reluctant\n")
    return {"plugin.path": str(folder)}


def reluctance(refusals: int) -> dict[str, str]:
    """A connector's settings that make each record meet so many retriable errors."""
    return {
        "transforms": "t",
        "transforms.t.type": "tests.Reluctant",
        "transforms.t.refusals": str(refusals),
        "errors.retry.delay.max.ms": "10",
    }


def stamping(text: str) -> dict[str, str]:
    """A file source's settings that make each line the JSON {"line": LINE, "stamp": TEXT}."""
    return {
        "transforms": "hoist,stamp",
        "transforms.hoist.type": "org.apache.kafka.connect.transforms.HoistField$Value",
        "transforms.hoist.field": "line",
        "transforms.stamp.type": "org.apache.kafka.connect.transforms.InsertField$Value",
        "transforms.stamp.static.field": "stamp",
        "transforms.stamp.static.value": text,
        "value.converter": JSON_CONVERTER,
        "value.converter.schemas.enable": "false",
    }


def wait_for_task_members(node: Node, name: str, tasks: int = 1) -> set[str]:
    """The ids of a sink's tasks in its consumer group. A task that restarts gets a new one."""
    group = Group(node, f"connect-{name}")

    def members() -> set[str] | None:
        found = group.member_ids()
        return found if len(found) == tasks else None

    return wait_until(members, f"{name} to have {tasks} consumers")


class Pipeline:
    """A file source and a file sink that copy one file to another through a new topic."""

    def __init__(self, client: Client, folder: Path) -> None:
        self.topic = client.create_topic()
        self.source, self.sink = unique_name("source"), unique_name("sink")
        self.input, self.output = folder / self.source, folder / self.sink
        self.lines: list[str] = []
        self.input.touch()

    def create(self, worker: Worker) -> Self:
        worker.create(file_source(self.input, self.topic.name), self.source)
        worker.create(file_sink(self.output, self.topic.name), self.sink)
        return self

    def write(self, count: int = 3) -> None:
        lines = [f"line-{len(self.lines) + index}" for index in range(count)]
        append_lines(self.input, lines)
        self.lines += lines

    def wait_until_copied(self) -> None:
        """Lines may come twice, but none may be missing or out of order."""
        wait_for_value(lambda: without_repeats(lines_of(self.output)), self.lines)

    def wait_until_committed(self, worker: Worker) -> None:
        """From then on, no line so far may come again."""
        self.wait_until_copied()
        worker.wait_for_position(self.source, self.input)

        def is_committed() -> bool:
            offsets = [entry["offset"]["kafka_offset"] for entry in worker.offsets(self.sink)]
            return bool(offsets and offsets[0] >= len(self.lines))

        wait_until(is_committed, f"{self.sink} to commit")
