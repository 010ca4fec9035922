"""Our client against a scripted cluster that moves leaders, drops replies and serves bad data."""

import random
import struct
import time

import pytest

from harness.batches import CONTROL, TRANSACTIONAL, Record, build
from harness.cli import Cli, properties
from harness.errors import Code
from harness.scripted_cluster import TOPIC, HangUp, ScriptedCluster, produced

QUICK = properties({"retry.backoff.ms": 1, "retry.backoff.max.ms": 5, "batch.size": 100})
LINES = [b"%d" % number for number in range(600)]
FROM_THE_START = ("consume", TOPIC, "-p0", "--offset=0")


@pytest.fixture
def cluster():
    with ScriptedCluster() as cluster:
        yield cluster


@pytest.fixture
def cli(pytestconfig, cluster):
    return Cli(pytestconfig.getoption("klamm").resolve(), cluster.address)


def hang_up(*_):
    raise HangUp


@pytest.mark.parametrize("seed", range(6))
def test_records_arrive_once_and_in_order_through_any_faults(cli, cluster, seed):
    rng = random.Random(seed)
    faults = ["lose request", "lose reply", "refuse", "refuse after append", "move leader"]

    def produce(broker, request):
        fault = rng.choice(faults + [None] * 15)
        if fault == "lose request":
            raise HangUp
        if fault == "refuse":
            return produced(Code.NOT_ENOUGH_REPLICAS)
        if fault == "move leader":
            cluster.leader = 1 - cluster.leader
        reply = cluster.produce(broker, request)
        if fault == "lose reply":
            raise HangUp
        is_late = fault == "refuse after append"
        return produced(Code.NOT_ENOUGH_REPLICAS_AFTER_APPEND) if is_late else reply

    cluster.script["Produce"] = produce
    assert cli.json("produce", TOPIC, *QUICK, stdin=b"\n".join(LINES))["records"] == len(LINES)
    assert cluster.values() == LINES


def test_a_later_batch_cannot_overtake_a_first_one_that_failed(cli, cluster):
    def refuse_once(*_):
        del cluster.script["Produce"]
        return produced(Code.LEADER_NOT_AVAILABLE)

    cluster.script["Produce"] = refuse_once
    cli.run("produce", TOPIC, *QUICK, stdin=b"\n".join(LINES))
    assert cluster.values() == LINES


def test_delivery_is_given_up_at_its_deadline_with_the_last_reason(cli, cluster):
    cluster.script["Produce"] = lambda *_: produced(Code.NOT_ENOUGH_REPLICAS)
    limit = properties({"delivery.timeout.ms": 1500})
    message = cli.error("produce", TOPIC, *limit, stdin=b"x")
    assert "within delivery.timeout.ms" in message and "NOT_ENOUGH_REPLICAS" in message


def test_the_consumer_follows_the_leader_and_outlasts_a_hang_up(cli, cluster):
    def hang_up_once(*_):
        del cluster.script["Fetch"]
        raise HangUp

    def serve_then_move(broker, request):
        reply = cluster.fetch(broker, request)
        cluster.leader = 1
        cluster.log.append(build([b"b"], base_offset=1))
        cluster.script["Fetch"] = hang_up_once
        return reply

    cluster.log = [build([b"a"])]
    cluster.script["Fetch"] = serve_then_move
    assert cli.lines(*FROM_THE_START, "-n2", *QUICK) == [b"a", b"b"]


def test_a_partition_without_a_leader_is_given_up_at_the_deadline(cli, cluster):
    cluster.leader = -1
    limit = properties({"default.api.timeout.ms": 1500})
    assert f"{TOPIC}-0 at offset 0: it has no leader" in cli.error(*FROM_THE_START, *limit)


@pytest.mark.parametrize("lie", [{"crc": 1}, {"count": 2}], ids=str)
def test_a_damaged_batch_is_never_printed(cli, cluster, lie):
    cluster.log = [build([b"good"]), build([b"bad"], base_offset=1, **lie)]
    done = cli.run(*FROM_THE_START, status=1)
    assert done.stdout == b"good\n"
    assert f"reading {TOPIC}-0 at offset 1".encode() in done.stderr


@pytest.mark.parametrize(
    ("isolation", "expected"),
    [
        ("read_committed", [b"other", b"kept", b"plain"]),
        ("read_uncommitted", [b"aborted", b"other", b"kept", b"plain"]),
    ],
)
def test_markers_are_skipped_and_aborted_records_on_request(cli, cluster, isolation, expected):
    def batch(offset, producer, record, flags=0):
        return build(
            [record], base_offset=offset, producer_id=producer, flags=TRANSACTIONAL | flags
        )

    def marker(offset, producer, is_commit):
        return batch(offset, producer, Record(bytes(6), struct.pack(">hh", 0, is_commit)), CONTROL)

    cluster.log = [
        *(batch(0, 1, b"aborted"), batch(1, 2, b"other"), marker(2, 1, False)),
        *(batch(3, 1, b"kept"), marker(4, 1, True), marker(5, 2, True)),
        build([], base_offset=6, last_offset_delta=3),  # Emptied by compaction.
        build([b"plain"], base_offset=10),
        build([b"cut short"], base_offset=11)[:-3],
    ]
    cluster.aborted = [{"producer_id": 1, "first_offset": 0}] * 2  # One marker ends both.
    level = properties({"isolation.level": isolation})
    assert cli.lines(*FROM_THE_START, "-n", len(expected), *level) == expected


def test_versions_are_agreed_with_an_old_broker(cli, cluster):
    cluster.max_versions |= {"ApiVersions": 1, "Metadata": 4, "Produce": 3, "Fetch": 4}
    cli.run("produce", TOPIC, stdin=b"old")
    assert cli.lines(*FROM_THE_START, "-n1") == [b"old"]
    cluster.max_versions["Metadata"] = 3
    assert "serves no metadata_request from v4" in cli.error("topics", "list")


def test_a_change_whose_reply_is_lost_is_not_repeated(cli, cluster):
    cluster.script["CreateTopics"] = hang_up
    assert "may or may not have been made" in cli.error("topics", "create", "t")


def test_a_listener_of_another_kind_is_recognised(cli, cluster):
    cluster.script["ApiVersions"] = hang_up
    assert "does not answer as a Kafka listener without TLS" in cli.error("topics", "list")


class Throttler:
    """Answers with a throttle, and notes how long the client then stayed silent."""

    def __init__(self, answer, times_ms):
        self.answer, self.times_ms = answer, list(times_ms)
        self.arrivals = []

    def __call__(self, broker, request):
        self.arrivals.append(time.monotonic())
        time_ms = self.times_ms.pop(0) if self.times_ms else 0
        return self.answer(broker, request, time_ms) | {"throttle_time_ms": time_ms}

    def first_pause_ms(self):
        return (self.arrivals[1] - self.arrivals[0]) * 1000


@pytest.mark.full
def test_a_throttled_producer_waits_and_does_not_time_out(cli, cluster):
    throttler = Throttler(lambda *_: produced(Code.NONE), [1200])
    impatient = properties(
        {"request.timeout.ms": 1000, "retries": 0, "enable.idempotence": "false"}
    )
    cluster.script["Produce"] = throttler
    cli.run("produce", TOPIC, *QUICK, *impatient, stdin=b"\n".join(LINES))
    assert throttler.first_pause_ms() >= 1200


def test_a_throttled_consumer_waits(cli, cluster):
    def one_more(broker, request, _):
        cluster.log.append(build([b"x"], base_offset=len(cluster.log)))
        return cluster.fetch(broker, request)

    throttler = cluster.script["Fetch"] = Throttler(one_more, [200])
    assert cli.lines(*FROM_THE_START, "-n2") == [b"x", b"x"]
    assert throttler.first_pause_ms() >= 200


def mutation(member):
    def answer(_, __, time_ms):
        code = Code.THROTTLING_QUOTA_EXCEEDED if time_ms else Code.NONE
        return {member: [{"name": "t", "error_code": code}]}

    return answer


@pytest.mark.parametrize(
    ("words", "api", "member"),
    [
        ("create t", "CreateTopics", "topics"),
        ("add-partitions t --total 2", "CreatePartitions", "results"),
        ("delete t", "DeleteTopics", "responses"),
    ],
)
def test_a_change_over_the_quota_is_tried_again_after_its_throttle(
    cli, cluster, words, api, member
):
    throttler = cluster.script[api] = Throttler(mutation(member), [100])
    cli.run("topics", *words.split(), *QUICK)
    assert throttler.first_pause_ms() >= 100


@pytest.mark.full
def test_a_throttle_that_outlasts_the_call_is_named(cli, cluster):
    throttler = cluster.script["CreateTopics"] = Throttler(mutation("topics"), [600_000])
    brief = properties({"default.api.timeout.ms": 1000, "request.timeout.ms": 1000})
    assert "over a quota" in cli.error("topics", "create", "t", *brief)
    assert len(throttler.arrivals) == 1
