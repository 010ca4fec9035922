"""The man pages, as man shows them, and the completions, typed at in a real bash and zsh."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import kafka
from harness.wait import PATIENCE_S

RELEASE = kafka.ROOT / "build/release"
MANUALS = RELEASE / "manuals"


def helps(klamm, *words):
    """What --help says of a command and of each under it."""
    text = kafka.run(klamm, *words, "--help")
    yield words, text
    for verb in re.findall(r"^  (\S+)", text.partition("Commands:")[2], re.MULTILINE):
        yield from helps(klamm, *words, verb)


def test_every_line_of_every_help_is_in_a_page_that_man_shows_without_a_warning():
    pages = {}
    for path in (MANUALS / "man").iterdir():
        environment = os.environ | {"LC_ALL": "C.UTF-8", "MANWIDTH": "80"}
        command = ["man", "--warnings=w", "--local-file", path]
        shown = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (shown.returncode, shown.stderr) == (0, ""), path
        pages[path.stem] = "".join(shown.stdout.split())
    count = 0
    for words, text in helps(RELEASE / "klamm"):
        page = pages["-".join(["klamm", *words[:1]])]
        for line in text.partition("Commands:")[0].removeprefix("Usage: ").splitlines():
            if line != "Options:" and "COMMAND [ARGUMENT]" not in line:
                count += 1
                assert "".join(line.split()) in page, words
    assert count > 300


class Shell:
    """An interactive one on a terminal, in which `klamm` prints its arguments."""

    def __init__(self, command, set_up, folder):
        self.terminal, inner = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "TERM": "dumb", "HOME": str(folder)},
            stdin=inner,
            stdout=inner,
            stderr=inner,
        )
        os.close(inner)
        self.type(f"klamm() {{ printf '\\74%s\\76\\n' \"$*\"; }}; {set_up}; klamm ready")

    def type(self, keys):
        os.write(self.terminal, keys.encode() + b"\n")
        shown = b""
        while not (found := re.search(rb"<([^<>\r\n]*)>\r\n", shown)):
            assert select.select([self.terminal], [], [], PATIENCE_S)[0], shown
            shown += os.read(self.terminal, 4096)
        return found[1].decode()

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture(scope="module", params=["bash", "zsh"])
def shell(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shell")
    (folder / "my server.properties").touch()
    (folder / "mydata").mkdir()
    command, set_up = {
        "bash": (["bash", "--norc", "-i"], f"source {MANUALS}/bash/klamm"),
        "zsh": (["zsh", "-f"], f"fpath+={MANUALS}/zsh; autoload compinit; compinit -u -D"),
    }[request.param]
    started = Shell(command, set_up, folder)
    yield started
    started.close()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("top\tadd\t", "topics add-partitions"),
        ("--vers\t", "--version"),
        ("log ver\t--js\t", "log verify --json"),
        ("topics create orders --repl\t", "topics create orders --replication-factor"),
        ("groups list --boot\t", "groups list --bootstrap-server"),
        ("configs check --as wo\t", "configs check --as worker"),
        ("configs check --as=no\t", "configs check --as=node"),
        ("configs check --json my\\ \t", "configs check --json my server.properties"),
        ("consume t --command-config my\\ \t", "consume t --command-config my server.properties"),
        ("dev --data my\t", "dev --data mydata"),
        ("topics create myd\t", "topics create myd"),
        ("serve --override myd\t", "serve --override myd"),
    ],
)
def test_the_tab_key_completes(shell, keys, expected):
    assert shell.type(f"klamm {keys}").rstrip("=/") == expected
