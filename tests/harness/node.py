"""A broker process, Klamm or Kafka, with its own folder and loopback ports."""

import contextlib
import dataclasses
import json
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from harness import kafka, processes
from harness.client import Client
from harness.connection import Connection, LogIn
from harness.errors import Code
from harness.wait import wait_until

# A value of None leaves the key out of the file.
Settings = Mapping[str, str | int | None]

NODE_ID = 1
# Klamm's setting. Kafka's storage tool is given the same entries.
FIRST_USERS = "sasl.scram.initial.users"
ETCD_PORT_OFFSET = 1300
START_TIMEOUT_S = 180
STOP_TIMEOUT_S = 90

# For tests: background work runs often, so that waiting for it takes moments and not minutes.
QUICK_SETTINGS = {
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 100,
    "log.cleaner.backoff.ms": 100,
    "offsets.topic.num.partitions": 4,
    "share.coordinator.state.topic.num.partitions": 4,
    "transaction.state.log.num.partitions": 4,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 100,
    "group.min.session.timeout.ms": 100,
}

# Ends a child when the thread that started it dies, even by kill -9.
DIE_WITH_PARENT = ("setpriv", "--pdeathsig=KILL")

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL|SUMMARY): \w+Sanitizer|: runtime error: ")


class NodeError(Exception):
    """A broker or worker died, would not start or stop, or tripped a sanitizer."""


class Port:
    """A loopback port that the kernel gives to no one else, even while the broker is down.

    It is held by a socket that is bound but never listens, which a server that sets SO_REUSEADDR
    can bind beside.
    """

    def __init__(self, host: str = "127.0.0.1", number: int = 0) -> None:
        self._socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        try:
            self._socket.bind((host, number))
        except OSError:
            self._socket.close()
            raise
        # Only now, so that the bind fails if another Port has this number.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.number: int = self._socket.getsockname()[1]
        self.address = f"[{host}]:{self.number}" if ":" in host else f"{host}:{self.number}"

    def release(self) -> None:
        self._socket.close()


def reserve_voter_ports() -> tuple[Port, Port]:
    """A controller's port, and the one that its etcd member takes by default."""
    with contextlib.ExitStack() as unsuitable:
        while True:
            controller = Port()
            with contextlib.suppress(OSError, OverflowError):
                return controller, Port(number=controller.number + ETCD_PORT_OFFSET)
            unsuitable.callback(controller.release)


@dataclasses.dataclass(frozen=True)
class Program:
    """Which broker to run: the Klamm at this path, or Kafka if there is none."""

    klamm: Path | None
    jvm_options: str = ""

    @property
    def is_klamm(self) -> bool:
        return self.klamm is not None


def clean_environment() -> dict[str, str]:
    """This process's environment without KAFKA_*, which Klamm would read as settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("KAFKA_")}


class Process:
    """One of Klamm's or Kafka's servers, which runs in a folder of its own and logs there."""

    noun = "process"

    def __init__(self, program: Program, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.program = program
        self.folder = folder
        self.ready_file = folder / "ready.json"
        self.log_file = folder / "stderr.log"
        self.earlier_log_file = folder / "stderr.earlier.log"  # Of every launch but the last.
        self.is_paused = False
        self._is_ready = False
        self._clean_log_size = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._ports: list[Port] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_klamm(self) -> bool:
        return self.program.is_klamm

    @property
    def is_running(self) -> bool:
        return self._process is not None

    @property
    def pid(self) -> int:
        return self._running().pid

    def log(self) -> str:
        """What it has printed since it was last launched."""
        return self.log_file.read_text(errors="replace")

    def children(self) -> list[int]:
        """The ids of the processes that it has started, such as a voter's etcd."""
        return processes.children(self.pid)

    def wait_for_exit(self) -> int:
        """The exit status of one that is expected to end."""
        process = self._running()
        try:
            status = process.wait(STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise self._failure(f"the {self.noun} still runs after {STOP_TIMEOUT_S} s") from None
        finally:
            process.kill()
            process.wait()
            self._process = None
            self._ended()
        self.check()
        return status

    def stop(self) -> None:
        """SIGTERM, which must end in a clean exit."""
        self.begin_stop()
        self.finish_stop()

    def begin_stop(self) -> None:
        self.check()
        self.resume()
        self._is_ready = False
        self._running().terminate()

    def finish_stop(self) -> None:
        status = self.wait_for_exit()
        if status != (0 if self.is_klamm else 143):  # A JVM reports the signal.
            raise self._failure(f"the {self.noun} exited with {status} on SIGTERM")

    def kill(self) -> None:
        """kill -9, of which its children must die too."""
        self.check()
        children = self.children()
        self._running().kill()
        self.wait_for_exit()
        wait_until(lambda: not any(map(processes.is_alive, children)), "its children to die")

    def pause(self) -> None:
        """SIGSTOP for it and its children, as when their machine freezes."""
        self.check()
        self.is_paused = True
        processes.freeze(self.pid)

    def resume(self) -> None:
        if self.is_paused and self.is_running:
            processes.thaw(self.pid)
        self.is_paused = False

    def check(self) -> None:
        """Raises if it has died or has printed a sanitizer's report."""
        if self._process is not None and (status := self._process.poll()) is not None:
            self._process = None
            raise self._failure(f"the {self.noun} died with status {status}")
        size = self.log_file.stat().st_size if self.is_klamm and self.log_file.exists() else 0
        if size not in (0, self._clean_log_size):
            if _SANITIZER_REPORT.search(self.log()):
                raise self._failure("a sanitizer reported a fault")
            self._clean_log_size = size

    def close(self) -> None:
        """Frees everything. Klamm is stopped cleanly, since that is when leaks are reported."""
        try:
            if self._process is not None:
                (self.stop if self.is_klamm else self.kill)()
        finally:
            if self._process is not None:
                self._process.kill()
                self._process.wait()
                self._process = None
            self._ended()
            for port in self._ports:
                port.release()

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            raise NodeError(f"the {self.noun} is not running")
        return self._process

    def _failure(self, what: str) -> NodeError:
        return NodeError(f"{what}; the end of {self.log_file}:\n{self.log()[-12000:]}")

    def reserve_port(self, host: str = "127.0.0.1") -> Port:
        self._ports.append(Port(host))
        return self._ports[-1]

    def _spawn(
        self, words: Sequence[str | Path], env: Mapping[str, str] | None, wrapper: Sequence[str]
    ) -> None:
        """`words` follow the name of Klamm's program, or of Kafka's script."""
        if self._process is not None:
            raise NodeError(f"the {self.noun} is already running")
        environment = clean_environment() | dict(env or {})
        if self.program.klamm is None:
            command = [kafka.SCRIPT, *words]
            options = (self.program.jvm_options, environment.get("KAFKA_OPTS", ""))
            environment["KAFKA_OPTS"] = " ".join(options)
        else:
            command = [self.program.klamm, *words, "--ready-file", self.ready_file]
            environment.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
        self.ready_file.unlink(missing_ok=True)
        self._is_ready = self.is_paused = False
        self._clean_log_size = 0
        if self.log_file.exists():
            with self.earlier_log_file.open("ab") as earlier:
                earlier.write(self.log_file.read_bytes())
        with self.log_file.open("wb") as log:
            self._process = subprocess.Popen(
                [*wrapper, *DIE_WITH_PARENT, *command],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _await_readiness(self, kafka_serves: Callable[[], bool]) -> None:
        def ready() -> bool:
            self.check()
            return self.ready_file.exists() if self.is_klamm else kafka_serves()

        try:
            wait_until(ready, f"the {self.noun} to serve", START_TIMEOUT_S)
        except TimeoutError as error:
            raise self._failure(str(error)) from None
        self._is_ready = True

    def _ended(self) -> None:
        """Lets go of what lasts only while it runs."""


class Node(Process):
    """By default both broker and controller, and alone. `settings` may change between starts."""

    noun = "broker"

    def __init__(self, program: Program, folder: Path, settings: Settings | None = None) -> None:
        super().__init__(program, folder)
        self.properties_file = folder / "server.properties"
        self.ready: dict[str, Any] = {}  # Klamm's ready file.
        self.wrapper: Sequence[str] = ()  # For every launch; see launch().
        self.format_args: Sequence[str] = ()  # For Kafka's storage tool.
        self.login: LogIn | None = None  # At `address`, if that is secured.
        self.controller_login: LogIn | None = None
        self._ports = list(reserve_voter_ports())
        self._clients: list[Client] = []
        self.controller_address, self.etcd_peer_address = (port.address for port in self._ports)
        self.address = self.reserve_port().address
        self.settings: dict[str, str | int | None] = {
            "process.roles": "broker,controller",
            "node.id": NODE_ID,
            "controller.quorum.voters": f"{NODE_ID}@{self.controller_address}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{self.controller_address}",
            "log.dirs": str(folder / "data"),
            "num.network.threads": 4,
            "offsets.topic.replication.factor": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            **(settings or {}),
        }

    def __repr__(self) -> str:
        return f"<node {self.settings.get('node.id')}>"

    @property
    def id(self) -> int:
        return int(str(self.settings["node.id"]))

    @property
    def is_broker(self) -> bool:
        return "broker" in str(self.settings.get("process.roles") or "broker")

    @property
    def is_controller(self) -> bool:
        return "controller" in str(self.settings.get("process.roles") or "controller")

    @property
    def is_serving(self) -> bool:
        """Whether it has been seen to be ready, and has not been paused or told to end."""
        return self.is_running and self._is_ready and not self.is_paused

    @property
    def log_dirs(self) -> list[Path]:
        return [Path(name) for name in str(self.settings["log.dirs"]).split(",")]

    def partition_dir(self, topic: str, partition: int = 0) -> Path:
        candidates = (log_dir / f"{topic}-{partition}" for log_dir in self.log_dirs)
        (found,) = (path for path in candidates if path.is_dir())
        return found

    def segments(self, topic: str, partition: int = 0) -> list[Path]:
        return sorted(self.partition_dir(topic, partition).glob("*.log"))

    def memory_bytes(self, field: str = "VmRSS") -> int:
        return processes.memory_bytes(self.pid, field)

    def client(self, login: LogIn | None = None, address: str | None = None) -> Client:
        """A new connection, which is closed when the node ends or by close_clients()."""
        login = login or (None if address else self.login)
        self._clients.append(Client(address or self.address, login=login))
        return self._clients[-1]

    def close_clients(self) -> None:
        while self._clients:
            self._clients.pop().close()

    def write_properties(self) -> Path:
        lines = (f"{key}={value}\n" for key, value in self.settings.items() if value is not None)
        self.properties_file.write_text("".join(lines))
        return self.properties_file

    def launch(
        self,
        args: Sequence[str | Path] | None = None,
        *,
        env: Mapping[str, str] | None = None,
        wrapper: Sequence[str] = (),
    ) -> None:
        """Runs `serve ARGS` in the node's folder, without waiting. ARGS default to its file.

        `wrapper` is a command, such as taskset, that ends by executing its arguments.
        """
        args = [self.write_properties()] if args is None else args
        words = ["serve", *args, *([] if self.is_klamm else self._storage_args())]
        self._spawn(words, env, [*self.wrapper, *wrapper])

    def wait_until_ready(self) -> None:
        self._await_readiness(self._kafka_serves)
        if self.is_klamm:
            self.ready = json.loads(self.ready_file.read_text())
        if self.is_klamm and self.is_broker:
            self.address = self.ready["bootstrap_servers"].split(",")[0]

    def start(
        self,
        args: Sequence[str | Path] | None = None,
        *,
        env: Mapping[str, str] | None = None,
        wrapper: Sequence[str] = (),
    ) -> Self:
        self.launch(args, env=env, wrapper=wrapper)
        self.wait_until_ready()
        return self

    def wipe(self) -> None:
        """Gives a node that has ended an empty disk."""
        if self.is_running:
            raise NodeError("the broker is still running")
        metadata_dir = self.settings.get("metadata.log.dir")
        for folder in self.log_dirs + ([Path(str(metadata_dir))] if metadata_dir else []):
            if folder.exists():
                shutil.rmtree(folder)

    def restart(self, how: str = "stop") -> None:
        """Ends the broker by "stop" or "kill", and starts it on the same ports and data."""
        {"stop": self.stop, "kill": self.kill}[how]()
        self.start()

    def _ended(self) -> None:
        self.close_clients()

    def _storage_args(self) -> Sequence[str]:
        if not (self.is_controller and (users := self.settings.get(FIRST_USERS))):
            return self.format_args
        first = self.format_args or ["--cluster-id", "a2xhbW0tdGVzdHMta2Fmaw"]
        return [*first, *(f"--add-scram={entry}" for entry in str(users).split(";"))]

    def _kafka_serves(self) -> bool:
        try:
            if not self.is_broker:
                with Connection(self.controller_address, login=self.controller_login) as connection:
                    reply = connection.call("DescribeCluster", endpoint_type=2)
                return bool(reply.error_code == Code.NONE and reply.controller_id >= 0)
            with Connection(self.address, login=self.login) as connection:
                metadata = connection.call("Metadata", topics=None)
        except OSError:
            return False
        if self.format_args:  # In a cluster, partitions may be waiting for other nodes.
            return self.id in (broker.node_id for broker in metadata.brokers)
        leaders = (part.leader_id for topic in metadata.topics for part in topic.partitions)
        return bool(metadata.brokers) and all(leader >= 0 for leader in leaders)
