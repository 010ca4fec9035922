"""What can happen in a round. Each fault returns what it did, and lasts until the round's heal.

Replication promises to keep acknowledged records through any number of crashes, pauses and cuts,
and through the loss of unsynced data on fewer replicas than min.insync.replicas. A crash looks like
such a loss to the controller, so a round that loses data has no other crash.
"""

import contextlib
import dataclasses
import os
import random
import signal
import time
from collections.abc import Callable

from harness.cluster import Cluster
from harness.node import Node
from soak import disk
from soak.network import Network


@dataclasses.dataclass
class Scene:
    """Who had which part when the round began. Nothing is asked of a cluster that has a fault."""

    cluster: Cluster
    network: Network
    rng: random.Random
    controller: Node
    coordinator: Node  # Of the consumers' group, or of some transactions.
    replicas: list[list[Node]]  # Of each partition, the leader first.
    tails: dict[Node, list[disk.Tail]]
    timeout_s: float  # After which the cluster gives up on a silent node.

    def victim(self) -> Node:
        leader = self.rng.choice(self.replicas)[0]
        anyone = self.rng.choice(self.cluster.nodes)
        return self.rng.choice([self.controller, self.controller, self.coordinator, leader, anyone])

    def rack(self) -> list[Node]:
        return self.cluster.rack(str(self.victim().settings["broker.rack"]))

    def all_but(self, *nodes: Node) -> list[Node]:
        return [node for node in self.cluster.nodes if node not in nodes]

    def name(self, *nodes: Node) -> str:
        return ", ".join(f"{node.id}{' (active)' * (node is self.controller)}" for node in nodes)


@dataclasses.dataclass(frozen=True)
class Fault:
    inflict: Callable[[Scene], str]
    is_survivable: bool  # Clients must get on while it lasts, if it comes alone.
    may_follow: bool  # It may be added to any other.


FAULTS: dict[str, Fault] = {}

Inflict = Callable[[Scene], str]


def _fault(*, is_survivable: bool = True, may_follow: bool = False) -> Callable[[Inflict], Inflict]:
    def register(inflict: Inflict) -> Inflict:
        FAULTS[inflict.__name__.replace("_", "-")] = Fault(inflict, is_survivable, may_follow)
        return inflict

    return register


def _lose_power(scene: Scene, nodes: list[Node]) -> str:
    scene.cluster.kill(*nodes)
    one_of_each = {tail.segment.parent.name: tail for node in nodes for tail in scene.tails[node]}
    return f"{scene.name(*nodes)}, losing {disk.lose(one_of_each.values(), scene.rng)} bytes"


@_fault()
def kill(scene: Scene) -> str:
    (victim := scene.victim()).kill()
    return scene.name(victim)


@_fault()
def power_loss(scene: Scene) -> str:
    return _lose_power(scene, [scene.victim()])


@_fault(is_survivable=False)
def unseen_power_loss(scene: Scene) -> str:
    """No one hears the node go, so it may be back before its session has ended."""
    scene.network.unplug(victim := scene.victim())
    return _lose_power(scene, [victim])


@_fault(is_survivable=False)
def last_replica_loses_power(scene: Scene) -> str:
    """A leader is left as the only one in sync, and then loses records that the others have."""
    leader, *followers = scene.rng.choice(scene.replicas)
    scene.network.cut([leader], [each for each in followers if each is not scene.controller])
    time.sleep(scene.timeout_s * 1.7)
    return _lose_power(scene, [leader])


@_fault(is_survivable=False)
def kill_all(scene: Scene) -> str:
    scene.cluster.kill()
    return scene.name(*scene.cluster.nodes)


@_fault()
def kill_etcd(scene: Scene) -> str:
    voter = scene.rng.choice([scene.controller, *scene.cluster.voters])
    children = voter.children()
    for child in children:
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)
    return f"of {scene.name(voter)}" + ("" if children else ", which had none")


@_fault()
def restart(scene: Scene) -> str:
    (victim := scene.victim()).stop()
    return scene.name(victim)


@_fault(may_follow=True)
def pause(scene: Scene) -> str:
    if not (victim := scene.victim()).is_running:
        victim = scene.rng.choice(scene.cluster.nodes)
    if not victim.is_running:
        return "no one"
    victim.pause()
    return scene.name(victim)


@_fault(may_follow=True)
def unplug(scene: Scene) -> str:
    scene.network.unplug(victim := scene.victim())
    return scene.name(victim)


@_fault(is_survivable=False, may_follow=True)
def isolate(scene: Scene) -> str:
    """Clients still reach it, and may go on believing what it tells them."""
    victim = scene.victim()
    scene.network.cut([victim], scene.all_but(victim))
    return scene.name(victim)


@_fault(is_survivable=False, may_follow=True)
def cut_one_way(scene: Scene) -> str:
    victim = scene.victim()
    if scene.rng.random() < 0.5:
        scene.network.block([victim], scene.all_but(victim))
        return f"from {scene.name(victim)}"
    scene.network.block(scene.all_but(victim), [victim])
    return f"to {scene.name(victim)}"


@_fault(is_survivable=False, may_follow=True)
def cut_link(scene: Scene) -> str:
    """Between two nodes, which all others still reach."""
    victim = scene.victim()
    other = scene.rng.choice(scene.all_but(victim))
    scene.network.cut([victim], [other])
    return scene.name(victim, other)


@_fault()
def reset(scene: Scene) -> str:
    victim = scene.victim()
    return f"{scene.network.reset(victim)} connections of {scene.name(victim)}"


@_fault()
def rack_power_loss(scene: Scene) -> str:
    return _lose_power(scene, scene.rack())


@_fault()
def rack_unplug(scene: Scene) -> str:
    for node in (rack := scene.rack()):
        scene.network.unplug(node)
    return scene.name(*rack)


@_fault(is_survivable=False)
def rack_isolate(scene: Scene) -> str:
    scene.network.cut(rack := scene.rack(), scene.all_but(*rack))
    return scene.name(*rack)
