"""The harness itself: every other test counts on it to notice a broker that misbehaves."""

import pytest

from harness import batches, codec
from harness.node import NodeError, Program
from harness.wait import wait_until
from harness.wire import MalformedError

STAND_IN = """#!/bin/sh
trap '{on_sigterm}' TERM
echo '{{"bootstrap_servers": "127.0.0.1:0"}}' >ready.new && mv ready.new "$4"
while sleep 0.01; do [ ! -e die ] || exit 0; done
"""


@pytest.fixture
def stand_in(new_node, tmp_path):
    def start(on_sigterm):
        script = tmp_path / "klamm"
        script.write_text(STAND_IN.format(on_sigterm=on_sigterm))
        script.chmod(0o755)
        return new_node(program=Program(script)).start()

    return start


def test_a_failure_on_sigterm_is_noticed(stand_in):
    with pytest.raises(NodeError, match="exited with 3"):
        stand_in("exit 3").stop()


@pytest.mark.parametrize(
    "report",
    [
        "==1==ERROR: LeakSanitizer: detected memory leaks",
        "WARNING: ThreadSanitizer: data race",
        "log.c:1:2: runtime error: signed integer overflow",
    ],
)
def test_a_sanitizers_report_is_noticed_whatever_the_exit_status(stand_in, report):
    with pytest.raises(NodeError, match="sanitizer reported"):
        stand_in(f'echo "{report}" >&2; exit 0').stop()


def test_a_broker_that_ends_unasked_is_noticed(stand_in):
    node = stand_in("exit 0")
    (node.folder / "die").touch()
    with pytest.raises(NodeError, match="died with status 0"):
        wait_until(node.check, "the stand-in to end")


@pytest.mark.parametrize(
    "data",
    [b"\0\0\0\0\0\0\0\0", b"\0\0\0\0\0\0\1\7\0", b"\0\0\0\0\0\0"],
    ids=["leftover byte", "unknown tag", "no tag section"],
)
def test_the_decoder_forgives_nothing(data):
    heartbeat = codec.message("HeartbeatResponse")
    assert heartbeat.decode(4, bytes(7)) == {"throttle_time_ms": 0, "error_code": 0}
    with pytest.raises(MalformedError):
        heartbeat.decode(4, data)


def test_the_batch_reader_checks_the_crc():
    with pytest.raises(MalformedError):
        batches.read(batches.build([b"x"], crc=1))
