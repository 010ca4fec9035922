"""A short soak, and proof that its checker and its faults do what it counts on."""

import dataclasses
import random
import re
import sys
import textwrap

import pytest

from harness.kafka import ROOT, run
from soak import checker, disk
from soak.checker import Entry, History, Outcome, Transaction
from soak.faults import FAULTS

pytestmark = pytest.mark.klamm_only("these start no broker, or do so themselves")


def entries(values, start=0):
    return [Entry(offset, value.encode()) for offset, value in enumerate(values, start)]


def history(log="abcd", **changes):
    """a to d were sent and acknowledged, and a consumer has read the log."""
    sound = History(
        sent=[b"a", b"b", b"c", b"d"],
        acknowledged={b"a": 0, b"b": 1, b"c": 2, b"d": 3},
        stints=[entries(log)],
        log=entries(log),
    )
    return dataclasses.replace(sound, **changes)


NO_OFFSETS = dict.fromkeys([b"a", b"b", b"c", b"d"])


@pytest.mark.parametrize(
    "sound",
    [
        history(),
        history("abc", acknowledged={b"a": 0, b"b": 1}),
        history(acknowledged=NO_OFFSETS),
        history(stints=[entries("abc"), [], entries("bcd", 1)]),
    ],
    ids=["plain", "unanswered sends", "offsets untold", "rebalance"],
)
def test_the_checker_accepts_what_the_protocol_allows(sound):
    assert list(checker.check_history(sound)) == []


@pytest.mark.parametrize(
    ("faulty", "kind", "value"),
    [
        (history("abc"), "lost", b"d"),
        (history("acd", acknowledged=NO_OFFSETS), "lost", b"b"),
        (history("abcdc"), "duplicated", b"c"),
        (history("acbd", acknowledged=NO_OFFSETS), "reordered", b"b"),
        (history("abcdx"), "invented", None),
        (history(acknowledged={b"c": 1}), "moved", b"c"),
        (history(stints=[entries("abd"), entries("cd", 2)]), "withdrawn", b"d"),
        (history("abc", acknowledged={}, stints=[entries("abcd")]), "withdrawn", b"d"),
        (history(stints=[entries("ab") + entries("d", 3), entries("c", 2)]), "skipped", b"b"),
        (history(stints=[entries("abc") + entries("cd", 2)]), "reread", b"c"),
        (history(stints=[entries("a"), entries("cd", 2)]), "unread", b"b"),
    ],
)
def test_the_checker_catches(faulty, kind, value):
    assert [(each.kind, each.value) for each in checker.check_history(faulty)] == [(kind, value)]


@pytest.mark.parametrize(("third", "position"), [(b"abXd", 2), (b"abc", 3), (b"abcde", 4)])
def test_the_checker_catches_a_replica_that_differs(third, position):
    assert list(checker.check_replicas({1: b"abcd", 2: b"abcd"})) == []
    (found,) = checker.check_replicas({1: b"abcd", 2: b"abcd", 3: third})
    assert found.kind == "diverged"
    assert "broker 3" in found.detail and found.detail.endswith(f"from byte {position}")


def test_the_checker_catches_a_forgotten_commit():
    found = checker.check_commits({"a": 1, "b": 2, "c": 3}, {"a": 1, "b": None, "c": 0})
    assert [each.detail for each in found] == [
        "b committed 2 but has None",
        "c committed 3 but has 0",
    ]


def transaction_findings(outcome, log, *, has_offset=None, read=None, protocol=2, **fields):
    """The transaction wrote a and b, and an offset. Unless told, the offset and the consumer agree
    with the log."""
    transaction = Transaction("t", protocol, [b"a", b"b"], True, Outcome(outcome), **fields)
    groups = {"t"} if (bool(log) if has_offset is None else has_offset) else set()
    log, read = ([each.encode() for each in text] for text in (log, log if read is None else read))
    return [each.kind for each in checker.check_transactions([transaction], log, groups, read)]


@pytest.mark.parametrize(
    ("outcome", "log", "options", "kinds"),
    [
        ("committed", "ab", {}, []),
        ("aborted", "", {}, []),
        ("unknown", "ab", {}, []),
        ("unknown", "", {}, []),
        ("aborted", "ab", {}, ["aborted-read"]),
        ("aborted", "", {"read": "a"}, ["aborted-read"]),
        ("unknown", "", {"read": "b"}, ["aborted-read"]),
        ("committed", "", {}, ["lost-commit"]),
        ("committed", "a", {}, ["torn"]),
        ("unknown", "b", {}, ["torn"]),
        ("committed", "ab", {"has_offset": False}, ["torn"]),
        ("aborted", "", {"has_offset": True}, ["torn"]),
        ("committed", "abb", {}, ["duplicated"]),
        ("committed", "ab", {"read": "a"}, ["unread"]),
    ],
)
def test_the_checker_judges_a_transaction(outcome, log, options, kinds):
    assert transaction_findings(outcome, log, **options) == kinds


@pytest.mark.parametrize(
    ("protocol", "age", "kinds"),
    [(2, 1, ["misdirected", "torn"]), (1, 1, ["misdirected", "torn"]), (1, 0, [])],
)
def test_only_protocol_1_may_take_a_late_end_txn_and_only_in_one_epoch(protocol, age, kinds):
    late = {"protocol": protocol, "late_end_age": age, "took_late_end": True}
    assert transaction_findings("committed", "b", **late) == kinds


def test_the_checker_accepts_a_cycle_of_writes():
    first = Transaction("first", 2, [b"a", b"d"], outcome=Outcome.COMMITTED)
    second = Transaction("second", 2, [b"b", b"c"], outcome=Outcome.COMMITTED)
    log = [b"a", b"b", b"c", b"d"]  # One partition has the first two, and another the rest.
    assert list(checker.check_transactions([first, second], log, set(), log)) == []


def test_the_checker_catches_what_is_left_hanging():
    found = checker.check_settled({0: (5, 5), 1: (3, 5)}, ["group"])
    assert [each.detail for each in found] == [
        "partition 1 is stable to 3 of 5",
        "the offset of group is still pending",
    ]


@pytest.mark.parametrize("seed", range(8))
def test_a_loss_of_power_takes_only_what_cannot_have_been_synced(tmp_path, seed):
    segments = [tmp_path / f"topic-{index}" / "0.log" for index in range(3)]
    for segment in segments:
        segment.parent.mkdir()
        segment.write_bytes(b"older")
    tails = disk.observe([tmp_path])
    for segment in segments:
        segment.write_bytes(b"older newer")
    plain, checkpointed, rolled = segments
    checkpointed.with_name("klamm.checkpoint").write_bytes(b"new")
    rolled.with_name("9.log").touch()

    lost = disk.lose(tails, random.Random(seed))
    assert 0 < lost <= len(b" newer")
    assert plain.read_bytes().rstrip(b"\0") == b"older newer"[:-lost]
    assert checkpointed.read_bytes() == rolled.read_bytes() == b"older newer"


def test_cuts_stop_exactly_the_traffic_that_they_name(tmp_path):
    """In a process of its own, since a Network takes over the one that makes it."""
    script = """
        import pathlib, subprocess, sys
        from harness.node import Node, Program
        from soak.network import Network

        SEND = "import socket as s; s.socket(type=s.SOCK_DGRAM).sendto(b'{}', ('{}', 9))"
        HEAR = (
            "import socket as s; u = s.socket(type=s.SOCK_DGRAM); u.bind(('', 9)); print()\\n"
            "while (word := u.recv(9)) != b'end': print(word.decode(), end='')"
        )

        def heard_by_c(fault):
            host = c.address.partition(":")[0]
            command = [*c.wrapper, sys.executable, "-u", "-c", HEAR]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as listener:
                listener.stdout.readline()
                fault()
                for word, wrapper in (("a", a.wrapper), ("b", b.wrapper), ("x", [])):
                    subprocess.run([*wrapper, sys.executable, "-c", SEND.format(word, host)])
                network.heal()
                subprocess.run([*a.wrapper, sys.executable, "-c", SEND.format("end", host)])
                return listener.stdout.read()

        with Network() as network:
            a, b, c = (Node(Program(None), pathlib.Path(sys.argv[1], name)) for name in "abc")
            for node in (a, b, c):
                network.place(node)
            faults = (
                lambda: network.cut([c], [a]),
                lambda: network.block([c], [a, b]),
                lambda: network.block([a, b], [c]),
                lambda: network.unplug(c),
                lambda: None,
            )
            print([heard_by_c(fault) for fault in faults])
    """
    command = ("env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable, "-c", textwrap.dedent(script))
    assert run(*command, tmp_path).strip() == str(["bx", "abx", "x", "", "abx"])


def soak(program, tmp_path, faults, *options):
    output = run(
        *("env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable, "-m", "soak"),
        *("--klamm", program.klamm, "--data", tmp_path, "--seed", "1"),
        *("--faults", ",".join(faults), "--rounds", str(len(faults)), *options),
    )
    assert sorted(re.findall(r"round \d+: (\S+)", output)) == sorted(faults)
    assert output.endswith(" 0 problems\n")
    assert len(re.findall(r"protocol \d: [1-9]\d* committed, [1-9]\d* aborted", output)) == 2
    assert list(tmp_path.iterdir()) == []


def test_a_short_soak_is_clean(program, tmp_path):
    faults = ["power-loss", "pause", "isolate", "reset", "restart"]
    soak(program, tmp_path, faults, "--brokers", "3")


@pytest.mark.full
def test_a_soak_with_every_fault_is_clean(program, tmp_path):
    soak(program, tmp_path, list(FAULTS))
