"""A PostgreSQL server with its own folder and loopback port, reached through psql."""

import contextlib
import json
import os
import pwd
import select
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from harness.batches import Record
from harness.client import Client, RefusedError, unique_name
from harness.connect import JSON_CONVERTER, Worker
from harness.connection import split_address
from harness.errors import Code
from harness.node import START_TIMEOUT_S, STOP_TIMEOUT_S, NodeError, Port
from harness.wait import wait_until

SOURCE = "io.klamm.connect.postgresql.PostgresqlSourceConnector"
SINK = "io.klamm.connect.postgresql.PostgresqlSinkConnector"

USER = "klamm"
PASSWORD = "s3cr3t/p@ss"

# The formats are ones that the connectors must not depend on.
SERVER_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "shared_buffers": "16MB",
    "dynamic_shared_memory_type": "mmap",
    "autovacuum": "off",
    "jit": "off",
    "DateStyle": "SQL, DMY",
    "TimeZone": "Asia/Kathmandu",
    "bytea_output": "escape",
    "extra_float_digits": "-3",
}
PSQL_OPTIONS = "-c DateStyle=ISO -c TimeZone=UTC -c bytea_output=hex -c extra_float_digits=1"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _programs() -> Path:
    """Debian keeps them off the PATH."""
    found = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3])
    )
    initdb = found[-1] if found else shutil.which("initdb")
    if not initdb:
        raise NodeError("PostgreSQL's server is not installed; scripts/test installs it")
    return Path(initdb).resolve().parent


class Server:
    """It has one role, which needs its password. Under root it runs as nobody."""

    def __init__(self) -> None:
        self.programs = _programs()
        # Not under pytest's folder, which only its owner may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="klamm-postgresql-"))
        self.log_file = self.folder / "stderr.log"
        self._port = Port()
        self.address = self._port.address
        self._process: subprocess.Popen[bytes] | None = None
        self._as_owner = ["setpriv", "--pdeathsig=QUIT"]
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            ids = [f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
            self._as_owner += ids
        self.environment = {
            "PATH": os.environ["PATH"],
            "PGHOST": "127.0.0.1",
            "PGPORT": str(self._port.number),
            "PGUSER": USER,
            "PGPASSWORD": PASSWORD,
            "PGCLIENTENCODING": "UTF8",
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._process is not None:
                self.stop(crash=True)
        finally:
            self._port.release()
            shutil.rmtree(self.folder)

    def _initialize(self) -> None:
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        options = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256"]
        options += [f"--username={USER}", "--pwfile=password", "data"]
        command = [*self._as_owner, str(self.programs / "initdb"), *options]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True)
        if done.returncode != 0:
            raise NodeError(f"initdb failed: {done.stderr.decode()}")

    def start(self) -> Self:
        if not (self.folder / "data").exists():
            self._initialize()
        settings = [f"--{key}={value}" for key, value in SERVER_SETTINGS.items()]
        with self.log_file.open("wb") as log:
            self._process = process = subprocess.Popen(
                [*self._as_owner, self.programs / "postgres", "-D", "data", *settings],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def ready() -> bool:
            if process.poll() is not None:
                raise NodeError(f"PostgreSQL did not start:\n{self.log_file.read_text()}")
            return b"ready to accept connections" in self.log_file.read_bytes()

        wait_until(ready, "PostgreSQL to serve", START_TIMEOUT_S)
        return self

    def stop(self, *, crash: bool = False) -> None:
        """Either way ends every session at once. After a crash, the next start replays the log."""
        if self._process is None:
            raise NodeError("PostgreSQL is not running")
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait(STOP_TIMEOUT_S)
        self._process = None

    @contextlib.contextmanager
    def stopped(self, *, crash: bool = False) -> Iterator[None]:
        self.stop(crash=crash)
        try:
            yield
        finally:
            self.start()

    def create_database(self) -> "Database":
        name = unique_name("db")
        Database(self, "postgres").run(f"CREATE DATABASE {quoted(name)}")
        return Database(self, name)


class TlsProxy:
    """Ends TLS in front of a server, for 127.0.0.1. As poolers do, it gathers what the server sends
    into records that are larger than PostgreSQL's own."""

    def __init__(self, server: Server, folder: Path) -> None:
        self.certificate, key = folder / "proxy.crt", folder / "proxy.key"
        command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        name = "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
        files = ["-out", str(self.certificate), "-keyout", str(key)]
        subprocess.run([*command.split(), *name.split(), *files], check=True, capture_output=True)
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(self.certificate, key)
        self._target = split_address(server.address)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                plain, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[plain], daemon=True).start()

    def _relay(self, plain: socket.socket) -> None:
        with contextlib.suppress(OSError), plain, socket.create_connection(self._target) as far:
            plain.recv(8)  # The request for TLS.
            plain.sendall(b"S")
            with self._context.wrap_socket(plain, server_side=True) as near:
                gathered = b""
                while True:
                    readable, _, _ = select.select([near, far], [], [], 0.002 if gathered else None)
                    if not readable:
                        near.sendall(gathered)
                        gathered = b""
                    elif not (data := readable[0].recv(1 << 16)):
                        return
                    elif readable[0] is near:
                        far.sendall(data)
                    else:
                        gathered += data


class Database:
    def __init__(self, server: Server, name: str) -> None:
        self.server = server
        self.name = name
        self.url = f"postgresql://{server.address}/{name}"
        self.prefix = f"{name}-"  # Of its topics.
        self._psql = [str(server.programs / "psql"), "-XAtqw", "--set=ON_ERROR_STOP=1", name]
        self._environment = server.environment | {"PGOPTIONS": PSQL_OPTIONS}

    def run(self, sql: str) -> str:
        """What the statements print, without headings."""
        done = subprocess.run(
            self._psql, input=sql.encode(), env=self._environment, capture_output=True
        )
        if done.returncode != 0:
            raise RefusedError(done.stderr.decode())
        return done.stdout.decode().removesuffix("\n")

    def rows(self, query: str) -> list[dict[str, Any]]:
        """Values are as PostgreSQL puts them in JSON."""
        return list(json.loads(self.run(f"SELECT json_agg(row) FROM ({query}) AS row") or "[]"))

    def values(self, query: str) -> list[Any]:
        """Those of a query's only column."""
        return [value for row in self.rows(query) for value in row.values()]

    def table(self, name: str) -> list[dict[str, Any]]:
        """Its rows by the first column; none if it does not exist yet."""
        try:
            return self.rows(f"SELECT * FROM {quoted(name)} ORDER BY 1")
        except RefusedError as error:
            if "does not exist" not in str(error):
                raise
            return []

    def columns(self, table: str) -> dict[str, str]:
        """Each one's type, and NOT NULL if it is."""
        literal = quoted(table).replace("'", "''")
        found = self.rows(
            "SELECT attname, format_type(atttypid, atttypmod)"
            " || CASE WHEN attnotnull THEN ' NOT NULL' ELSE '' END AS type FROM pg_attribute"
            f" WHERE attrelid = '{literal}'::regclass AND attnum > 0 AND NOT attisdropped"
        )
        return {row["attname"]: row["type"] for row in found}

    @contextlib.contextmanager
    def transaction(self, sql: str) -> Iterator[None]:
        """Runs statements that print nothing, and commits when the block ends."""
        with subprocess.Popen(
            self._psql, env=self._environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as psql:
            assert psql.stdin and psql.stdout
            psql.stdin.write(f"BEGIN; {sql}; SELECT 'begun';\n".encode())
            psql.stdin.flush()
            if psql.stdout.readline() != b"begun\n":
                raise RefusedError(sql)
            yield
            psql.communicate(b"COMMIT;\n")

    def sessions(self, condition: str = "true") -> list[int]:
        """The process ids of the connectors' sessions that meet it in pg_stat_activity."""
        return self.values(
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
            f" AND application_name = 'klamm-connect' AND ({condition})"
        )

    def _connector(self, connector_class: str) -> dict[str, str | int]:
        return {
            "connector.class": connector_class,
            "connection.url": self.url,
            "connection.user": USER,
            "connection.password": PASSWORD,
            "connection.backoff.ms": 20,
            "value.converter": JSON_CONVERTER,
        }

    def source(self, mode: str, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """A source's settings, whose ordering columns are `id` and `at`."""
        return self._connector(SOURCE) | {
            "mode": mode,
            "incrementing.column.name": "id",
            "timestamp.column.name": "at",
            "topic.prefix": self.prefix,
            "poll.interval.ms": 3_600_000 if mode == "bulk" else 20,
            "table.poll.interval.ms": 50,
            **(settings or {}),
        }

    def sink(self, topics: str, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """A sink's settings, whose table is `t`."""
        return self._connector(SINK) | {
            "topics": topics,
            "table.name.format": "t",
            "key.converter": JSON_CONVERTER,
            "retry.backoff.ms": 20,
            **(settings or {}),
        }


def records_in(client: Client, topic: str) -> list[Record]:
    """Those of a topic of one partition that may not exist yet."""
    if client.metadata(topic).error_code != Code.NONE:
        return []
    return client.read_records(client.find_topic(topic))


def messages_in(client: Client, topic: str) -> list[Any]:
    return [json.loads(record.value or b"null") for record in records_in(client, topic)]


def wait_for_trouble(worker: Worker, name: str) -> str:
    """What the first task says that it is still trying to get past."""
    status = worker.wait_for_status(
        name, lambda status: "trace" in status["tasks"][0], "be in trouble"
    )
    return str(status["tasks"][0]["trace"])
