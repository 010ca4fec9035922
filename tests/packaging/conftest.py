import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.container import Namespace
from harness.node import DIE_WITH_PARENT, STOP_TIMEOUT_S
from harness.wait import wait_until

NOBODY = 65534
# For whoever builds often: ccache, and where it keeps its files.
PASSED_ON = ("CCACHE_", "CMAKE_")


class Newcomer(contextlib.ExitStack):
    """An ordinary user with an empty home, on a network of their own, whose ports are all free."""

    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp(prefix="klamm-newcomer-"))
        self.callback(shutil.rmtree, self.home)
        self.environment = {"HOME": str(self.home), "PATH": "/usr/local/bin:/usr/bin:/bin"}
        self.environment |= {k: v for k, v in os.environ.items() if k.startswith(PASSED_ON)}
        network = self.enter_context(Namespace())
        self.servers = self.enter_context(contextlib.ExitStack())
        self.prefix = [*network.enter, "unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]

    def command(self, script):
        return [*self.prefix, *DIE_WITH_PARENT, "bash", "-euo", "pipefail", "-c", script]

    def run(self, script, timeout_s=120):
        options = {"cwd": self.home, "env": self.environment, "timeout": timeout_s}
        done = subprocess.run(self.command(script), capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{script}\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
        return done.stdout

    def serve(self, script, pattern, timeout_s=120):
        """Returns once its output has the text. It gets Ctrl-C when `servers` is closed."""
        log = Path(tempfile.mkstemp(dir=self.home, suffix=".log")[1])
        with log.open("w") as output:
            options = {"cwd": self.home, "env": self.environment, "start_new_session": True}
            process = subprocess.Popen(
                self.command(script), stdout=output, stderr=output, **options
            )

        def stop():
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
            assert process.wait(STOP_TIMEOUT_S) == 0, log.read_text()[-3000:]

        self.servers.callback(stop)
        wait_until(
            lambda: pattern in log.read_text() or process.poll() is not None, script, timeout_s
        )
        assert process.poll() is None, log.read_text()[-3000:]


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.klamm_only("it is about how Klamm is shipped"))


@pytest.fixture
def newcomer():
    with Newcomer() as made:
        yield made
