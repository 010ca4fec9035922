"""`klamm serve`: starting with little or no set-up, and refusing to start without doing harm."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import kafka
from harness.client import BROKER, fetch_topic
from harness.connect import http_request
from harness.connection import split_address
from harness.groups import Group
from harness.metrics import metric, samples
from harness.node import Node, Program, clean_environment
from harness.refusal import contents, refusal
from harness.wait import wait_for_value

pytestmark = pytest.mark.klamm_only("the command line, its messages and the folders are Klamm's")

ANY_PORT = ["--override", "listeners=PLAINTEXT://127.0.0.1:0"]


@pytest.fixture
def node(new_node):
    """A node that has not started yet."""
    return new_node()


@pytest.fixture
def used_node(node):
    """A node that has stored a record and stopped."""
    client = node.start().client()
    client.append(client.create_topic(name="kept"), [b"precious"])
    node.stop()
    return node


def assert_nothing_was_lost(node):
    client = node.start().client()
    assert client.read_values(client.find_topic("kept")) == [b"precious"]


def identity(folder):
    lines = (folder / "klamm.properties").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))


def edit_identity(folder, key, value):
    lines = (f"{k}={v}\n" for k, v in (identity(folder) | {key: value}).items())
    (folder / "klamm.properties").write_text("".join(lines))


def setting(node, key):
    return node.client().configs(BROKER, str(node.ready["node_id"]))[key].value


def test_with_no_file_everything_works_at_once_and_data_stays_in_klamm_data(node):
    client = node.start(ANY_PORT).client()
    client.metadata("first", create=True)
    topic = client.find_topic("first")
    client.append(topic, [b"hello"])
    (member,) = Group(node, "readers").stable()
    assert member.commit(topic, 1) == 0
    assert setting(node, "group.initial.rebalance.delay.ms") == "0"
    node.stop()
    assert (node.folder / "klamm-data" / "first-0").is_dir()

    assert node.start(ANY_PORT).client().read_values(topic) == [b"hello"]
    assert Group(node, "readers").offsets() == {("first", 0): 1}


def test_port_0_is_replaced_by_the_port_bound_wherever_it_shows(node):
    node.start(ANY_PORT)
    host, port = split_address(node.address)
    assert (host, port > 0) == ("127.0.0.1", True)
    assert node.ready["listeners"]["PLAINTEXT"] == node.address
    assert f"listening on PLAINTEXT://{node.address}" in node.log()
    assert [(b.host, b.port) for b in node.client().call("Metadata").brokers] == [(host, port)]


def test_every_data_folder_records_whose_it_is(node):
    node.settings["log.dirs"] = f"{node.folder / 'one'},{node.folder / 'deep' / 'two'}"
    node.start()
    one, two = (identity(folder) for folder in node.log_dirs)
    assert one.pop("directory.id") != two.pop("directory.id")
    expected = {"format.version": "1", "cluster.id": node.ready["cluster_id"], "node.id": "1"}
    assert one == two == expected
    assert [(folder / "__klamm_metadata").is_dir() for folder in node.log_dirs] == [True, False]


def test_metadata_log_dir_holds_the_journal(node):
    node.settings["metadata.log.dir"] = str(node.folder / "journal")
    topic = node.start().client().create_topic()
    node.restart("kill")
    assert node.client().find_topic(topic.name) == topic
    assert [path.parent.name for path in node.folder.rglob("__klamm_metadata")] == ["journal"]


def test_the_settings_of_kafkas_stock_file_start_a_node(node):
    port = split_address(node.address)[1]
    node.settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.bootstrap.servers": node.controller_address,
        "listeners": node.settings["listeners"],
        "inter.broker.listener.name": "PLAINTEXT",
        "advertised.listeners": f"PLAINTEXT://localhost:{port},CONTROLLER://{node.controller_address}",
        "controller.listener.names": "CONTROLLER",
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,"
        "SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
        "num.network.threads": 3,
        "num.io.threads": 8,
        "socket.send.buffer.bytes": 102400,
        "socket.receive.buffer.bytes": 102400,
        "socket.request.max.bytes": 104857600,
        "log.dirs": node.settings["log.dirs"],
        "num.partitions": 1,
        "num.recovery.threads.per.data.dir": 2,
        "offsets.topic.replication.factor": 1,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "log.retention.hours": 168,
        "log.segment.bytes": 1073741824,
        "log.retention.check.interval.ms": 300000,
    }
    client = node.start().client()
    topic = client.create_topic()
    assert client.append(topic, [b"x"]) == 0
    assert Group(node).commit(topic, 1) == 0
    assert len(client.metadata("__consumer_offsets").partitions) == 50
    assert node.log().count("num.io.threads") == 1


def test_a_file_saved_on_windows_reads_like_a_clean_one(node):
    text = node.write_properties().read_text() + "! a comment\nnum.partitions : \\\n   7  \n"
    node.properties_file.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert setting(node.start([node.properties_file]), "num.partitions") == "7"


def test_the_environment_beats_the_file_and_an_override_beats_both(node):
    node.settings |= {"num.partitions": 2, "broker.rack": "file", "log.retention.hours": 2}
    environment = {
        "KAFKA_NUM_PARTITIONS": "3",
        "KAFKA_BROKER_RACK": "environment",
        "KAFKA_PORT": "tcp://127.0.0.1:1",
    }
    node.start([node.write_properties(), "--override", "broker.rack=override"], env=environment)
    keys = ("log.retention.hours", "num.partitions", "broker.rack")
    assert [setting(node, key) for key in keys] == ["2", "3", "override"]


def test_an_unknown_key_gets_a_warning_with_the_nearest_real_one(node):
    node.settings["num.partitons"] = 3
    (warning,) = (line for line in node.start().log().splitlines() if "num.partitons" in line)
    assert "num.partitions" in warning


@pytest.mark.parametrize(
    ("key", "value", "allowed"),
    [
        ("log.message.timestamp.type", "Now", ["CreateTime", "LogAppendTime"]),
        ("auto.create.topics.enable", "maybe", ["true", "false"]),
        ("log.segment.bytes", "512", ["1048576"]),
    ],
)
def test_a_bad_value_names_the_file_line_key_and_allowed_values(node, key, value, allowed):
    node.settings[key] = value
    line = refusal(node)
    assert re.search(rf"{re.escape(str(node.properties_file))}\D+{len(node.settings)}\b", line)
    assert [word for word in (key, value, *allowed) if word not in line] == []


def test_a_promise_of_security_that_cannot_be_kept_stops_start_up(node):
    node.settings["authorizer.class.name"] = "com.example.OwnAuthorizer"
    assert "authorizer.class.name" in refusal(node)


def test_a_missing_file_is_named(node):
    assert "nowhere.properties" in refusal(node, ["nowhere.properties"])


@pytest.mark.parametrize(
    "args",
    [["no-such-command"], ["serve", "--no-such"], ["serve", "--override"], ["serve", "a", "b"]],
    ids=" ".join,
)
def test_wrong_usage_exits_with_2(program, tmp_path, args):
    options = {"cwd": tmp_path, "env": clean_environment(), "timeout": 60}
    done = subprocess.run([program.klamm, *args], capture_output=True, **options)
    assert (done.returncode, done.stdout, contents(tmp_path)) == (2, b"", {})
    assert done.stderr


@pytest.mark.parametrize("which", ["listeners", "http.listener"])
def test_a_busy_port_is_named_and_no_folder_is_made(node, which):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        busy = f"127.0.0.1:{squatter.getsockname()[1]}"
        listeners = node.settings["listeners"].replace(node.address, busy)
        node.settings[which] = listeners if which == "listeners" else busy
        assert busy in refusal(node)


def test_a_folder_in_use_is_refused(new_node, used_node):
    assert_nothing_was_lost(used_node)
    intruder = new_node({"log.dirs": used_node.settings["log.dirs"]})
    os.kill(used_node.pid, signal.SIGSTOP)  # So that any change to the folder is the intruder's.
    try:
        assert str(used_node.log_dirs[0]) in refusal(intruder)
    finally:
        os.kill(used_node.pid, signal.SIGCONT)
    client = used_node.client()
    assert client.append(client.find_topic("kept"), [b"undisturbed"]) == 1


def test_an_unwritable_folder_is_refused(program):
    # Root may write anywhere, so it runs a copy of the program as nobody, where nobody can reach.
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        with Node(Program(Path(shutil.copy(program.klamm, folder))), folder) as node:
            node.log_dirs[0].mkdir(mode=0o555)
            line = refusal(node, wrapper=as_nobody if os.geteuid() == 0 else [])
    assert str(node.log_dirs[0]) in line


def test_a_folder_that_kafka_formatted_is_refused(node):
    kafka.tool("format", node.write_properties())
    line = refusal(node)
    assert str(node.log_dirs[0]) in line
    assert "Kafka" in line


def test_one_refused_folder_leaves_the_others_untouched_too(node):
    node.settings["log.dirs"] = f"{node.folder / 'new'},{node.folder / 'kafkas'}"
    node.log_dirs[1].mkdir()
    (node.log_dirs[1] / "meta.properties").write_text("version=1\nnode.id=1\n")
    assert str(node.log_dirs[1]) in refusal(node)


def test_a_folder_of_a_newer_format_is_refused(used_node):
    (folder,) = used_node.log_dirs
    edit_identity(folder, "format.version", "77")
    line = refusal(used_node)
    assert str(folder) in line
    assert "77" in line.replace(str(folder), "")
    edit_identity(folder, "format.version", "1")
    assert_nothing_was_lost(used_node)


def test_a_folder_of_another_node_is_refused(used_node):
    voters = f"42@{used_node.controller_address}"
    overrides = ["--override", "node.id=42", "--override", f"controller.quorum.voters={voters}"]
    line = refusal(used_node, [used_node.properties_file, *overrides])
    assert str(used_node.log_dirs[0]) in line
    assert "42" in line.replace(str(used_node.log_dirs[0]), "")
    assert_nothing_was_lost(used_node)


def test_a_folder_of_another_cluster_is_refused(new_node, used_node):
    stranger = new_node().start()
    stranger.stop()
    used_node.settings["log.dirs"] += f",{stranger.log_dirs[0]}"
    assert stranger.ready["cluster_id"] in refusal(used_node)


@pytest.mark.parametrize("name", ["__klamm_metadata", "klamm.properties"])
def test_a_folder_that_has_lost_its_journal_or_identity_is_refused(used_node, name):
    (folder,) = used_node.log_dirs
    (folder / name).rename(used_node.folder / name)
    assert str(folder) in refusal(used_node)
    (used_node.folder / name).rename(folder / name)
    assert_nothing_was_lost(used_node)


def test_lost_and_found_is_ignored(node):
    lost = node.log_dirs[0] / "lost+found"
    lost.mkdir(parents=True)
    (lost / "#12").write_bytes(b"orphan")
    node.start().restart()
    assert contents(lost) == {lost / "#12": b"orphan"}


def test_a_plain_file_with_a_name_like_a_partitions_is_left_alone(node):
    notes = node.log_dirs[0] / "notes-2024"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    node.start().restart()
    assert notes.read_text() == "mine"


def test_a_folder_can_be_added_later(used_node):
    used_node.settings["log.dirs"] += f",{used_node.folder / 'added'}"
    assert_nothing_was_lost(used_node)
    topic = used_node.client().create_topic()
    used_node.client().append(topic, [b"x"])
    assert used_node.partition_dir(topic.name).parent == used_node.log_dirs[1]


def test_sigterm_is_not_held_up_by_parked_requests_or_half_a_frame(node):
    client = node.start().client()
    topic, group = client.create_topic(), Group(node)
    group.stable()
    group.member().send_join()
    group.wait_for_state("PreparingRebalance")
    node.client().send(
        "Fetch", max_wait_ms=600_000, min_bytes=1, topics=[fetch_topic(topic, {0: 0})]
    )
    node.client().send_bytes(b"\0\0\1\0half")
    assert client.append(client.create_topic(), [b"x"]) == 0
    node.stop()


def test_metrics_count_requests_and_connections(node):
    node.settings["http.listener"] = "127.0.0.1:0"
    clients = [node.start().client(), node.client(), node.client()]
    address = node.ready["http"]
    topic = clients[0].create_topic()
    for client in clients:
        client.append(topic, [b"x"])
    wait_for_value(lambda: samples(address).get('klamm_requests_total{api="Produce"}'), 3)
    assert (metric(node, "klamm_build_info"), metric(node, "klamm_connections")) == (1, 3)
    node.close_clients()
    wait_for_value(lambda: metric(node, "klamm_connections"), 0)
    content_type = http_request(address, "GET", "/metrics").headers["content-type"]
    assert content_type.split(";")[0] == "text/plain"
    assert http_request(address, "GET", "/elsewhere").status == 404
