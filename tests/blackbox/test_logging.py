"""Loggers' levels, messages as JSON, and what a crash leaves in the log."""

import json
import os
import re
import signal
import subprocess
from datetime import UTC, datetime

import pytest

from harness.acls import Kind, Op, allow, grant
from harness.cli import Cli
from harness.client import DELETE, SET, TOPIC, succeeded
from harness.errors import Code
from harness.kafka import ROOT
from harness.security import AUTHORIZER

LOGGERS, APPEND, FROM_LOGGER = 8, 2, 6
ours = pytest.mark.klamm_only("the loggers and the messages are Klamm's own")


@pytest.mark.parametrize(
    ("node", "change", "operation", "code"),
    [
        (None, {"root": "LOUD"}, SET, Code.INVALID_CONFIG),
        (None, {"root": "debug"}, SET, Code.INVALID_CONFIG),
        (None, {"no.such.logger": "DEBUG"}, SET, Code.INVALID_CONFIG),
        (None, {"root": None}, DELETE, Code.INVALID_REQUEST),
        (None, {"root": "DEBUG"}, APPEND, Code.INVALID_REQUEST),
        ("77", {"root": "DEBUG"}, SET, Code.INVALID_REQUEST),
    ],
)
def test_a_bad_change_of_level_is_refused(broker, node, change, operation, code):
    name = node or str(broker.id)
    result = broker.client().incremental_alter_configs(LOGGERS, name, change, operation)
    assert result.error_code == code


def test_a_level_and_a_topics_setting_change_in_one_request(broker, client, topic):
    def root():
        return client.configs(LOGGERS, str(broker.id))["root"]

    def resource(kind, name, key, value):
        configs = [{"name": key, "value": value}]
        return {"resource_type": kind, "resource_name": name, "configs": configs}

    before = root()
    assert before.config_source == FROM_LOGGER
    resources = [
        resource(LOGGERS, str(broker.id), "root", "FATAL"),
        resource(TOPIC, topic.name, "retention.ms", "77777777"),
    ]
    for only, expected in ((True, before.value), (False, "FATAL")):
        reply = client.call("IncrementalAlterConfigs", resources=resources, validate_only=only)
        assert [result.error_code for result in reply.responses] == [0, 0]
        assert root().value == expected
    succeeded(client.incremental_alter_configs(LOGGERS, str(broker.id), {"root": before.value}))
    client.settle()
    assert client.configs(TOPIC, topic.name)["retention.ms"].value == "77777777"


@pytest.mark.full
def test_levels_are_seen_and_changed_by_the_rights_to_the_clusters_settings(new_node, security):
    node = security.secure(new_node(AUTHORIZER)).start()
    alice = node.client(security.login("SASL_PLAINTEXT", "alice"))

    def codes():
        name = str(node.id)
        resources = [{"resource_type": LOGGERS, "resource_name": name}]
        return (
            alice.call("DescribeConfigs", resources=resources).results[0].error_code,
            alice.incremental_alter_configs(LOGGERS, name, {"root": "WARN"}).error_code,
        )

    assert codes() == (Code.CLUSTER_AUTHORIZATION_FAILED,) * 2
    grant(node.client(), allow("alice", Op.DESCRIBE_CONFIGS, Kind.CLUSTER))
    assert codes() == (Code.NONE, Code.CLUSTER_AUTHORIZATION_FAILED)
    grant(node.client(), allow("alice", Op.ALTER_CONFIGS, Kind.CLUSTER))
    assert codes() == (Code.NONE, Code.NONE)


@ours
def test_every_line_is_json_and_a_logger_can_be_turned_up_and_down(new_node, program):
    began = datetime.now(UTC).replace(microsecond=0)
    node = new_node({"logger.format": "json", "no.such.key": "1"}).start()
    cli, client = Cli(program.klamm, node.address), node.client()
    for verb, word, name in (("set", "request=DEBUG", 'a"\n'), ("unset", "request", "unheard")):
        cli.run("configs", verb, "--loggers", node.id, word)
        client.client_id = name
        client.call("Metadata")
    node.stop()
    lines = [json.loads(line) for line in node.log().splitlines()]
    assert all(began <= datetime.fromisoformat(x["time"]) <= datetime.now(UTC) for x in lines)
    assert any(x["level"] == "WARN" and "no.such.key" in x["message"] for x in lines)
    assert any(x["logger"] == "request" and x["message"].endswith("'a\"\n'") for x in lines)
    assert "unheard" not in node.log()


@ours
def test_an_abort_logs_the_build_id_and_a_backtrace(new_node, program):
    node = new_node().start()
    os.kill(node.pid, signal.SIGABRT)
    assert node.wait_for_exit() == -signal.SIGABRT
    notes = subprocess.check_output(["readelf", "--notes", program.klamm], text=True)
    (build_id,) = re.findall(r"Build ID: (\w+)", notes)
    assert f"build id {build_id}, crashed: SIGABRT" in node.log()
    assert "node_run" in functions_in(node.log(), program.klamm)


def functions_in(log, program):
    addresses = re.findall(r"klamm\+(0x\w+)", log)
    return subprocess.check_output(["addr2line", "-fie", program, *addresses], text=True).split()


CRASHER = """
#include "os/crash.h"
#include "os/thread.h"
static void *overflow(void *depth) {
    char room[1024];
    return depth ? overflow(room) : NULL;
}
int main(int argc, char **argv) {
    crash_report_from_now();
    ASSERT(argc == 1);
    thread_join(thread_start("deep", overflow, argv));
}
"""


@ours
def test_a_threads_stack_overflow_and_a_failed_assertion_are_reported(tmp_path):
    """Without the sanitizers, which would report an overflow themselves."""
    (tmp_path / "main.c").write_text(CRASHER)
    parts = ["os/crash", "os/thread", "os/signal_stack", "os/clock"]
    sources = [ROOT / f"src/{x}.c" for x in (*parts, "base/base", "base/logger", "base/text")]
    flags = ["-g", "-D_GNU_SOURCE", '-DKLAMM_VERSION="0"', f"-I{ROOT}/src", "-pthread"]
    sources.append(ROOT / "src/base/buffer.c")
    subprocess.run(["cc", *flags, "main.c", *sources], cwd=tmp_path, check=True)
    for args, number, words, function in (
        ([], signal.SIGSEGV, "in thread deep", "overflow"),
        (["x"], signal.SIGABRT, "assertion failed: argc == 1", "assertion_failed"),
    ):
        done = subprocess.run(["./a.out", *args], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == -number
        assert words in done.stderr
        assert function in functions_in(done.stderr, tmp_path / "a.out")
