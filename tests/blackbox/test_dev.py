"""`klamm dev`: a cluster in one command."""

import contextlib
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness.cli import Cli
from harness.connect import http_request
from harness.node import DIE_WITH_PARENT
from harness.wait import PATIENCE_S, wait_for_value, wait_until

pytestmark = pytest.mark.klamm_only("Kafka has no such command")


class Dev:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self.env = os.environ | {"TMPDIR": str(self.temporary)}

    def command(self, *words):
        return [*DIE_WITH_PARENT, self.program, "dev", "--port", "0", *map(str, words)]

    def refusal(self, *words, status=1):
        done = subprocess.run(
            self.command(*words), env=self.env, capture_output=True, text=True, timeout=PATIENCE_S
        )
        assert (done.returncode, done.stdout) == (status, ""), done.stderr
        return done.stderr

    def output(self):
        return (self.folder / "output").read_text()

    @contextlib.contextmanager
    def running(self, *words):
        """Yields the process and its ready file; unless it has been killed, stops it cleanly."""
        ready = self.folder / "ready.json"
        ready.unlink(missing_ok=True)
        with (
            (self.folder / "output").open("w") as output,
            subprocess.Popen(
                self.command(*words, "--ready-file", ready),
                env=self.env,
                stdout=output,
                stderr=output,
            ) as process,
        ):
            try:
                wait_until(lambda: ready.exists() or process.poll() is not None, "the cluster")
                assert ready.exists(), self.output()
                yield process, json.loads(ready.read_text())
                if process.returncode is None:
                    process.send_signal(signal.SIGINT)
                    assert process.wait(PATIENCE_S) == 0, self.output()
                assert "Sanitizer" not in self.output()
            finally:
                process.kill()


@pytest.fixture
def dev(pytestconfig, tmp_path):
    return Dev(pytestconfig.getoption("klamm").resolve(), tmp_path)


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(word) for task in tasks for word in task.read_text().split()]
    return children + [each for child in children for each in descendants(child)]


def living(pids):
    def is_alive(pid):
        with contextlib.suppress(OSError):
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        return False

    return [pid for pid in pids if is_alive(pid)]


def test_six_brokers_in_three_racks_work_at_once_outlive_a_rack_and_leave_nothing(dev):
    with dev.running("--brokers", 6, "--racks", "a, a,b,b,c,c") as (process, ready):
        nodes = ready["nodes"]
        assert [node["rack"] for node in nodes] == list("aabbcc")
        assert f"The console is at {ready['console']}" in dev.output()
        assert ready["console"] == f"http://{nodes[0]['http']}/"
        assert b"6 of 6" in http_request(nodes[5]["http"], "GET", "/").body
        assert [node["rack"] for node in nodes if node["voter"]] == list("abc")
        assert f"bootstrap.servers={ready['bootstrap_servers']}" in dev.output()
        everyone = descendants(process.pid)
        assert len(everyone) == 6 + 3

        cli = Cli(dev.program, nodes[5]["address"])
        cli.run("topics", "create", "orders", "-r", 3)
        cli.run("produce", "orders", stdin=b"1\n")
        assert cli.lines("consume", "orders", "--group", "g", "--until-end") == [b"1"]
        (offsets,) = cli.json("topics", "describe", "__consumer_offsets")
        assert offsets["replication_factor"] == 3
        cli.run("cluster", "can-stop", "--rack", "a", "--wait")
        for node in nodes[:2]:
            os.kill(node["pid"], signal.SIGKILL)
        wait_until(lambda: dev.output().count("to start it again") == 2, "both to be noticed")
        cli.run("produce", "orders", stdin=b"2\n")
        assert cli.lines("consume", "orders", "--group", "g", "--until-end") == [b"2"]
    assert living(everyone) == []
    assert list(dev.temporary.iterdir()) == []


def test_no_process_outlives_kill_9_and_a_kept_cluster_starts_again_and_grows(dev):
    data = dev.folder / "kept \\ é"
    with dev.running("--data", data, "--racks", "x,y") as (process, first):
        Cli(dev.program, first["bootstrap_servers"]).run("produce", "orders", stdin=b"kept\n")
        assert "another 'klamm dev' is using" in dev.refusal("--data", data)
        everyone = descendants(process.pid)
        process.kill()
        process.wait()
        wait_for_value(lambda: living(everyone), [])
    assert "holds a cluster of 3" in dev.refusal("--data", data, "--brokers", 2)

    with dev.running("--data", data, "--brokers", 4) as (_, second):
        assert second["cluster_id"] == first["cluster_id"]
        assert [node["rack"] for node in second["nodes"]] == list("xyxy")
        cli = Cli(dev.program, second["bootstrap_servers"])
        assert cli.lines("consume", "orders", "--until-end") == [b"kept"]


def test_fewer_than_three_brokers_need_no_etcd_and_more_say_how_to_get_it(dev):
    dev.env |= {"KAFKA_METADATA_ETCD_PROGRAM": "no-such-etcd", "KAFKA_NODE_ID": "9"}
    data = dev.folder / "data"
    assert "apt-get install etcd-server" in dev.refusal("--data", data)
    with dev.running("--data", data, "--brokers", 2, "--override", "num.partitions=5") as (
        _,
        ready,
    ):
        cli = Cli(dev.program, ready["bootstrap_servers"])
        cli.run("topics", "create", "orders")
        assert cli.lines("consume", "orders", "--group", "g", "--until-end") == []
        topics = cli.json("topics", "list", "--internal")
        assert [(each["partition_count"], each["replication_factor"]) for each in topics] == [
            (50, 2),
            (5, 1),
        ]


def test_what_keeps_a_cluster_from_starting_is_named(dev):
    assert "expected names with commas" in dev.refusal("--racks", "a,,b", status=2)
    assert "sets node.id itself" in dev.refusal("--override", "node.id=4", status=2)
    assert "num.partitions" in dev.refusal("--override", "num.partitions=none")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert "--port 0" in dev.refusal("--port", port, "--brokers", 1)
        override = f"http.listener=127.0.0.1:{port}"
        message = dev.refusal("--brokers", 1, "--override", override)
        assert "node 1 exited with status 1" in message
        assert str(port) in message
    assert list(dev.temporary.iterdir()) == []


@pytest.mark.full
@pytest.mark.parametrize("brokers", [1, 2, 3])
def test_a_tiered_topic_works_at_once_and_after_a_start_without_the_option(dev, brokers):
    lines = [b"%d" % number * 1000 for number in range(1000, 1600)]
    data = dev.folder / "data"
    with dev.running("--tiered", "--brokers", brokers, "--data", data) as (_, ready):
        cli = Cli(dev.program, ready["bootstrap_servers"])
        cli.run("topics", "create", "orders", "-r", brokers)
        (hint,) = (line.split() for line in dev.output().splitlines() if "configs set" in line)
        cli.run(*hint[1:-2])
        cli.run("produce", "orders", stdin=b"\n".join(lines))
        wait_until(lambda: cli.json("tier", "status")[0]["local"] is None, "all to be tiered")
    assert list((data / "tier" / ready["cluster_id"]).rglob("*.manifest"))
    with dev.running("--data", data) as (_, ready):
        cli = Cli(dev.program, ready["bootstrap_servers"])
        assert cli.lines("consume", "orders", "--until-end") == lines
