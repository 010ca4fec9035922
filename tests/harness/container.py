"""Stands in for a container engine, so that the image's scripts can be run where there is none.

A container is a bubblewrap sandbox with this machine's /usr, the files that the Dockerfile copies
from the checkout, its user, and a network namespace on a bridge that reaches nothing else. That
takes root or unprivileged user namespaces.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from harness import kafka
from harness.node import DIE_WITH_PARENT, STOP_TIMEOUT_S
from harness.wait import wait_until

DOCKERFILE = (kafka.ROOT / "packaging/container/Dockerfile").read_text()
(USER,) = re.findall(r"^USER (\d+):", DOCKERFILE, re.MULTILINE)
(WORKDIR,) = re.findall(r"^WORKDIR (.+)", DOCKERFILE, re.MULTILINE)
(VOLUME,) = re.findall(r"^VOLUME (.+)", DOCKERFILE, re.MULTILINE)
(CMD,) = map(json.loads, re.findall(r"^CMD (.+)", DOCKERFILE, re.MULTILINE))
_COPIES = re.findall(r"^COPY (--chown\S+ )?(packaging/\S+) (\S+)", DOCKERFILE, re.MULTILINE)
_PATH = "/opt/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Namespace:
    """A network namespace with only its loopback, in a user namespace."""

    def __init__(self, parent: "Namespace | None" = None) -> None:
        unshare = [*parent.enter, "unshare"] if parent else ["unshare", "--map-root-user"]
        script = f"PATH={_PATH} ip link set lo up && echo && read -r _"
        command = [*DIE_WITH_PARENT, *unshare, "--net", "sh", "-c", script]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not (self._holder.stdout and self._holder.stdout.readline()):
            self.close()
            raise RuntimeError("cannot make a network namespace: this takes iproute2 and userns")
        self.pid = self._holder.pid
        self.enter: list[str] = [
            "nsenter",
            f"--target={self.pid}",
            "-U",
            "-n",
            "--preserve-credentials",
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ip(self, *commands: str) -> None:
        words = ("env", f"PATH={_PATH}", "ip", "-batch", "-")
        kafka.run(*self.enter, *words, stdin="\n".join(commands))

    def close(self) -> None:
        self._holder.communicate()


class Container:
    """Its files, which are under `root`, last from one start to the next."""

    def __init__(self, klamm: Path, root: Path, name: str, address: str, net: Namespace) -> None:
        self.root, self.name, self.address = root, name, address
        self.log_file = root.with_suffix(".log")
        self._process: subprocess.Popen[bytes] | None = None
        self._pid = 0
        for folder in ("/tmp", "/etc/kafka/secrets", "/mnt/shared/config", VOLUME):
            self.path(folder).mkdir(parents=True)
        self.path("/etc/passwd").write_text(f"klamm:x:{USER}:{USER}::{WORKDIR}:/bin/sh\n")
        self.path("/etc/nsswitch.conf").write_text("hosts: files\n")
        words = [*net.enter, "bwrap", "--unshare-user", "--uid", USER, "--gid", USER]
        words += ["--unshare-pid", "--unshare-uts", "--hostname", name, "--die-with-parent"]
        words += ["--bind", str(root), "/", "--proc", "/proc", "--dev", "/dev", "--chdir", WORKDIR]
        for shared in ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"):
            words += ["--ro-bind-try", shared, shared]
        for program in (klamm, Path(shutil.which("etcd") or "etcd")):
            words += ["--ro-bind", str(program), f"/opt/bin/{program.name}"]
        for is_own, source, target in _COPIES:
            shutil.copytree(kafka.ROOT / source, self.path(target), symlinks=True)
            words += ["--bind" if is_own else "--ro-bind", str(self.path(target)), target]
        self._sandbox = [*words, "--clearenv", "--setenv", "PATH", _PATH]

    def path(self, inside: str) -> Path:
        return self.root / inside.lstrip("/")

    def put(self, inside: str, text: str) -> None:
        """An executable file, which appears whole."""
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        partial = self.path("partial")
        partial.write_text(text)
        partial.chmod(0o777)
        partial.rename(self.path(inside))

    def run(self, *command: str, stdin: str = "") -> str:
        return kafka.run(*self._sandbox, *command, stdin=stdin)

    def start(self, environment: Mapping[str, object], command: Sequence[str] = CMD) -> Self:
        variables = [word for item in environment.items() for word in ("--setenv", *map(str, item))]
        reading, writing = os.pipe()
        words = [*self._sandbox, *variables, "--as-pid-1", "--info-fd", str(writing), *command]
        with self.log_file.open("wb") as log:
            self._process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[writing]
            )
        os.close(writing)
        with os.fdopen(reading) as info:
            self._pid = json.load(info)["child-pid"]
        return self

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def wait_for_log(self, pattern: str) -> None:
        def has_it() -> bool:
            if self._process is None or self._process.poll() is not None:
                raise RuntimeError(f"{self.name} has ended:\n{self.log()}")
            return bool(re.search(pattern, self.log()))

        wait_until(has_it, f"{pattern} in {self.log_file}")

    def wait(self) -> int:
        if self._process is None:
            raise RuntimeError(f"{self.name} was never started")
        return self._process.wait(STOP_TIMEOUT_S)

    def stop(self) -> int:
        """As an engine does: SIGTERM to its first process alone."""
        os.kill(self._pid, signal.SIGTERM)
        return self.wait()

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()


class Engine(contextlib.ExitStack):
    def __init__(self, klamm: Path, folder: Path) -> None:
        super().__init__()
        self._klamm, self._folder = klamm, folder
        self._containers: list[Container] = []
        self._hosts = "127.0.0.1 localhost\n"
        self._switch = self.enter_context(Namespace())
        self._switch.ip("link add switch up type bridge")

    def create(self, name: str, *aliases: str) -> Container:
        number = len(self._containers) + 1
        address, net = f"10.0.0.{number}", self.enter_context(Namespace(self._switch))
        self._switch.ip(
            f"link add port{number} up master switch type veth peer name eth0 netns {net.pid}"
        )
        net.ip(f"address add {address}/24 dev eth0", "link set eth0 up")
        container = Container(self._klamm, self._folder / name, name, address, net)
        self.callback(container.close)
        self._containers.append(container)
        self._hosts += f"{address} {' '.join((*aliases, name))}\n"
        for each in self._containers:
            each.path("/etc/hosts").write_text(self._hosts)
        return container
