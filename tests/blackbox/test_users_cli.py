"""`klamm users`, and through it libklamm's calls."""

import os
import pty
import select
import signal
import subprocess
import termios

import pytest

from harness.cli import Cli
from harness.client import unique_name
from harness.sasl import SCRAM_256, SCRAM_512
from harness.security import Login, address_of, gets_in
from harness.wait import PATIENCE_S, wait_for_value


@pytest.fixture(scope="module")
def prepare(security):
    def add_listener(node):
        security.add_listener(node, "SCRAM", "SASL_PLAINTEXT", mechanisms=[SCRAM_256, SCRAM_512])
        node.settings["connection.failed.authentication.delay.ms"] = 0

    return add_listener


@pytest.fixture
def cli(pytestconfig, secured):
    return Cli(pytestconfig.getoption("klamm").resolve(), secured.address)


@pytest.fixture
def user():
    return unique_name("user")


@pytest.fixture
def admitted(secured, user):
    """The mechanisms by which the user gets in with a password."""

    def mechanisms(password):
        secured.client().settle()
        address = address_of(secured, "SCRAM")
        logins = (Login(None, None, each, user, password) for each in (SCRAM_256, SCRAM_512))
        return [login.mechanism for login in logins if gets_in(address, login)]

    return mechanisms


def test_a_user_is_created_changed_and_deleted(cli, user, admitted):
    both = [SCRAM_256, SCRAM_512]
    created = cli.json("users", "create", user, "--iterations=5000", stdin=b"first\n")
    assert created == {"user": user, "mechanisms": both, "result": "created"}
    assert admitted("first") == both
    assert "already exists" in cli.error("users", "create", user, stdin=b"other")

    assert cli.json("users", "set-password", user, stdin=b"second")["result"] == "changed"
    assert (admitted("first"), admitted("second")) == ([], both)
    described = [{"user": user, "mechanism": each, "iterations": 5000} for each in both]
    assert cli.json("users", "describe", user) == described
    assert [each for each in cli.json("users", "list") if each["user"] == user] == described
    assert cli.lines("users", "describe", user)[1].decode().split() == [user, SCRAM_256, "5000"]

    assert cli.json("users", "delete", user)["mechanisms"] == both
    assert admitted("second") == []
    for verb in ("describe", "set-password", "delete"):
        assert f"user '{user}' does not exist" in cli.error("users", verb, user, stdin=b"x")
    assert cli.json("users", "delete", user, "--if-exists")["result"] == "unchanged"


@pytest.mark.full
def test_one_mechanism_is_changed_without_the_other(cli, user, admitted):
    cli.run("users", "create", user, "-m", "scram-sha-512", stdin=b"a")
    assert admitted("a") == [SCRAM_512]
    assert "no credential for SCRAM-SHA-256" in cli.error("users", "delete", user, "-m", SCRAM_256)
    assert cli.json("users", "set-password", user, stdin=b"b")["mechanisms"] == [SCRAM_512]
    done = cli.run("users", "set-password", user, "-m", SCRAM_256, stdin=b"c")
    assert b"other mechanism still has" in done.stderr
    assert (admitted("b"), admitted("c")) == ([SCRAM_512], [SCRAM_256])
    cli.run("users", "delete", user, "-m", SCRAM_512)
    assert (admitted("b"), admitted("c")) == ([], [SCRAM_256])


@pytest.mark.full
def test_a_file_loses_its_byte_order_mark_and_line_ending_but_no_space(
    cli, user, admitted, tmp_path
):
    path = tmp_path / "password"
    path.write_bytes("\ufeff pä,ss= \r\n".encode())
    cli.run("users", "create", user, "--password-file", path)
    assert admitted(" pä,ss= ") == [SCRAM_256, SCRAM_512]


@pytest.mark.full
def test_what_is_no_password_is_refused(cli, user, tmp_path):
    for given, words in [
        (b"\n", "is empty"),
        (b"a\nb\n", "several lines"),
        (b"a\0b", "zero byte"),
        (b"a" * 1025, "the limit is 1024"),
        (b"a" * 100_000, "limit of 1024"),
    ]:
        assert words in cli.error("users", "create", user, stdin=given)
    assert "No such file" in cli.error("users", "create", user, "--password-file", tmp_path / "no")
    message = cli.error("users", "create", user, "hunter2", status=2)
    assert "--password-file" in message
    assert "hunter2" not in message
    assert "SCRAM-SHA-512" in cli.error("users", "create", user, "-m", "PLAIN", status=2)
    assert "does not exist" in cli.error("users", "describe", user)


def at_a_terminal(command, answers):
    """Gives each prompt its answer, or for None an interrupt. Returns the status and the screen."""
    ours, theirs = pty.openpty()
    screen = b""
    try:
        with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            for count, answer in enumerate(answers, 1):
                while screen.count(b": ") < count:
                    assert select.select([ours], [], [], PATIENCE_S)[0]
                    screen += os.read(ours, 1000)
                if answer is None:
                    process.send_signal(signal.SIGINT)
                else:
                    os.write(ours, answer + b"\n")
            status = process.wait(PATIENCE_S)
        assert termios.tcgetattr(theirs)[3] & termios.ECHO
        while select.select([ours], [], [], 0)[0]:
            screen += os.read(ours, 1000)
        return status, screen
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.mark.full
def test_a_terminal_asks_twice_shows_nothing_and_is_left_as_it_was(cli, user, admitted):
    command = cli.command("users", "create", user)
    assert at_a_terminal(command, [None])[0] == -signal.SIGINT
    assert at_a_terminal(command, [b"hunter2", b"hunter3"])[0] == 1
    status, screen = at_a_terminal(command, [b"hunter2", b"hunter2"])
    assert status == 0
    assert b"hunter" not in screen
    wait_for_value(lambda: admitted("hunter2"), [SCRAM_256, SCRAM_512])
