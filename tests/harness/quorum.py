"""What a voter keeps of the metadata, and an etcd such as an operator would run."""

import subprocess
from pathlib import Path
from typing import Self

from harness.cluster import Cluster
from harness.node import DIE_WITH_PARENT, Node, Port

REACHED = "this voter has reached the metadata in etcd"


def metadata_folder(node: Node) -> Path:
    return node.log_dirs[0] / "__klamm_metadata"


def wait_for_log(cluster: Cluster, text: str, *nodes: Node) -> None:
    """Until each of these has printed the text since it was last launched."""
    cluster.wait_until(lambda: all(text in node.log() for node in nodes), f"{nodes} to say {text}")


def start_in_quorum(cluster: Cluster, *nodes: Node) -> Cluster:
    """A node serves as soon as any majority does; this also waits for every voter's own member."""
    cluster.start(*nodes)
    if len(cluster.voters) > 1:
        wait_for_log(cluster, REACHED, *(voter for voter in cluster.voters if voter.is_running))
    return cluster


def cluster_ids(cluster: Cluster) -> set[str]:
    return {node.ready["cluster_id"] for node in cluster.nodes if node.is_running}


class Etcd:
    """One member on loopback, for `with`. It may not be listening yet."""

    def __init__(self, folder: Path) -> None:
        self._ports = Port(), Port()
        self.url, peer_url = (f"http://{port.address}" for port in self._ports)
        command = [
            *DIE_WITH_PARENT,
            "etcd",
            f"--data-dir={folder / 'etcd'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer_url}",
            "--heartbeat-interval=20",
            "--election-timeout=100",
        ]
        with (folder / "etcd.log").open("wb") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        for port in self._ports:
            port.release()
