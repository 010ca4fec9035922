"""Gives each node a network namespace, with this process's own as the router between them.

A cut drops packets silently and by address, so it takes in etcd's traffic and whatever else a node
may send. Nothing here touches the machine's own network.
"""

import contextlib
import ctypes
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from harness.connection import split_address
from harness.node import DIE_WITH_PARENT, Node

MAX_NODES = 250

_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNET = 0x40000000
_NOBODYS_MAC = "02:00:00:00:00:00"


class NetworkError(Exception):
    """This machine cannot make the network, or a fault in it."""


def _enter_new_namespace() -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(_CLONE_NEWNET) == 0:
        return
    user, group = os.getuid(), os.getgid()
    if libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNET) != 0:
        raise NetworkError(
            f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}; "
            "run as root, or allow unprivileged user namespaces"
        )
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")


def _find(program: str) -> str:
    if found := shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin:/sbin"):
        return found
    raise NetworkError(f"there is no program '{program}'; install iproute2")


def _run(*command: str, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if done.returncode != 0:
        raise NetworkError(f"{' '.join(command)} failed: {done.stderr.strip()}\n{stdin}")
    return done.stdout


def _ip(commands: Iterable[str], wrapper: Iterable[str] = ()) -> None:
    _run(*wrapper, _find("ip"), "-batch", "-", stdin="".join(f"{each}\n" for each in commands))


def _host(node: Node) -> str:
    return split_address(node.address)[0]


class Network:
    """Moves this process into a new namespace for good. Make it before any thread is started."""

    def __init__(self) -> None:
        _enter_new_namespace()
        _ip(["link set lo up"])
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        self._links: dict[Node, str] = {}
        self._repairs: set[str] = set()
        self._holders = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._holders.close()

    def place(self, node: Node) -> None:
        """Gives a node that has not been set up yet a machine of its own, 10.77.N.2."""
        number = len(self._links) + 1
        router, host, link = f"10.77.{number}.1", f"10.77.{number}.2", f"node{number}"
        holder = self._hold_namespace()
        node.wrapper = ["nsenter", f"--net=/proc/{holder}/ns/net"]
        _ip(
            [
                f"link add name {link} type veth peer name eth0 netns {holder}",
                f"address add {router}/24 dev {link}",
                f"link set dev {link} up",
            ]
        )
        _ip(
            [
                "link set dev lo up",
                f"address add {host}/24 dev eth0",
                "link set dev eth0 up",
                f"route add default via {router}",
            ],
            node.wrapper,
        )
        node.address = f"{host}:{split_address(node.address)[1]}"
        node.controller_address = f"{host}:{split_address(node.controller_address)[1]}"
        node.etcd_peer_address = f"{host}:{split_address(node.etcd_peer_address)[1]}"
        self._links[node] = link

    def block(self, sources: Iterable[Node], targets: Iterable[Node]) -> None:
        """Drops packets in one direction."""
        hosts = [_host(target) for target in targets]
        for source in sources:
            rules = [f"priority 100 from {_host(source)} to {host} blackhole" for host in hosts]
            rules = [rule for rule in rules if f"rule delete {rule}" not in self._repairs]
            _ip(f"rule add {rule}" for rule in rules)
            self._repairs.update(f"rule delete {rule}" for rule in rules)

    def cut(self, some: list[Node], others: list[Node]) -> None:
        """The two sides cannot reach each other. Clients still reach both."""
        self.block(some, others)
        self.block(others, some)

    def unplug(self, node: Node) -> None:
        """Neither nodes nor clients reach it."""
        self.block([node], (other for other in self._links if other is not node))
        entry = f"{_host(node)} dev {self._links[node]}"
        _ip([f"neighbour replace {entry} lladdr {_NOBODYS_MAC} nud permanent"])
        self._repairs.add(f"neighbour delete {entry}")

    def reset(self, node: Node) -> int:
        """Aborts each connection between the node and elsewhere; returns how many there were."""
        outside = ("state", "established", "not", "dst", _host(node), "not", "dst", "127.0.0.0/8")
        aborted = _run(*node.wrapper, _find("ss"), "--kill", "--tcp", "-4", "-nH", *outside)
        if not aborted:
            raise NetworkError("ss --kill aborted nothing; it needs CONFIG_INET_DIAG_DESTROY")
        return len(aborted.splitlines())

    def heal(self) -> None:
        if self._repairs:
            _ip(self._repairs)
        self._repairs.clear()

    def _hold_namespace(self) -> int:
        """The id of a process in a new namespace, which lasts until its input is closed."""
        command = [*DIE_WITH_PARENT, "unshare", "--net", "sh", "-c", "echo && read -r _"]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._holders.enter_context(holder)
        if holder.stdout is None or not holder.stdout.readline():
            raise NetworkError("unshare --net failed")
        return holder.pid
