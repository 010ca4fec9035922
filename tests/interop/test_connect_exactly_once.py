"""Kafka's own worker with exactly-once sources: on the broker, and giving way to Klamm's."""

import pytest

from harness.client import unique_name
from harness.connect import KAFKA, append_lines, file_source, numbered
from harness.exactly_once import ENABLED, wait_for_committed
from harness.groups import Group
from harness.wait import wait_until

pytestmark = pytest.mark.full


def test_a_line_comes_once_as_the_two_kinds_of_worker_die_and_take_over(
    new_worker, broker, client, topic, program, tmp_path
):
    group, path, lines = unique_name("connect"), tmp_path / "in", []
    path.touch()
    config = file_source(path, topic.name) | {"exactly.once.support": "required"}
    interval = {"transaction.boundary": "interval", "transaction.boundary.interval.ms": 2000}
    settings = ENABLED | {"session.timeout.ms": 3000}

    def write():
        more = numbered(f"after {len(lines)}", 1000)
        append_lines(path, more)
        lines.extend(more)

    for turn, kind in enumerate((KAFKA, program, KAFKA)):
        worker = new_worker(broker.address, settings, group=group, program=kind)
        members = f"the members of {group} to go"
        wait_until(lambda: not Group(broker, group).member_ids(), members)
        worker.start()
        if turn == 0:
            worker.create(config | interval)
        write()
        wait_for_committed(broker, topic, lines)
        end = client.end_offset(topic)
        write()
        wait_until(lambda e=end: client.end_offset(topic) > e, "a transaction to open")
        if turn < 2:
            worker.kill()
    wait_for_committed(broker, topic, lines)
