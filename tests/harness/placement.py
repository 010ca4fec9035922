"""Where a cluster's replicas are, and plug-ins built as their authors would build them."""

import subprocess
from collections import Counter
from pathlib import Path

from harness.cluster import Cluster
from harness.kafka import ROOT

Layout = dict[tuple[str, int], list[int]]


def build_plugin(source: str, folder: Path, *options: str) -> Path:
    library = folder / Path(source).with_suffix(".so").name
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/include", *options, str(ROOT / source)]
    subprocess.run([*command, "-o", str(library)], check=True)
    return library


def layout(cluster: Cluster) -> Layout:
    """Each partition's replicas, by its topic's name and its index."""
    return {
        (topic.name, each.partition_index): each.replica_nodes
        for topic in cluster.call("Metadata", topics=None).topics
        for each in topic.partitions
    }


def replica_counts(cluster: Cluster) -> dict[int, int]:
    return dict(Counter(broker for replicas in layout(cluster).values() for broker in replicas))


def leader_counts(cluster: Cluster) -> dict[int, int]:
    topics = cluster.call("Metadata", topics=None).topics
    return dict(Counter(each.leader_id for topic in topics for each in topic.partitions))
