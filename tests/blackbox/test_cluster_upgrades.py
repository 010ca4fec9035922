"""UpdateFeatures, and rolling upgrades. A node that has NEWER set stands for the next release."""

import pytest

from harness.errors import Code
from harness.steering import SAFE_DOWNGRADE, UPGRADE, update_features
from harness.wait import wait_for_value

NEWER = "unstable.feature.versions.enable"
FEATURE = "klamm.version"
LATEST, NEXT = 5, 6

own_feature = pytest.mark.klamm_only("klamm.version is Klamm's own")


def levels(client):
    reply = client.call("ApiVersions", client_software_name="test", client_software_version="1")
    return {feature.name: feature.max_version_level for feature in reply.finalized_features}


def wait_for_level(cluster, level):
    for node in cluster.serving_brokers:
        client = node.client()
        wait_for_value(lambda client=client: levels(client)[FEATURE], level)


def refusal(reply):
    assert reply.error_code == Code.INVALID_UPDATE_VERSION
    return reply.error_message


def replace(cluster, node, *, is_newer):
    node.stop()
    node.settings[NEWER] = "true" if is_newer else None
    cluster.start(node)
    cluster.wait_until_in_sync()


@pytest.mark.parametrize("version", [0, 1, 2])
def test_a_feature_can_be_set_to_its_level_but_not_beyond_what_is_supported(client, version):
    def update(name, level):
        updates = [{"feature": name, "max_version_level": level}]
        return client.call("UpdateFeatures", version, feature_updates=updates)

    before = levels(client)
    same = update("metadata.version", before["metadata.version"])
    assert same.error_code == Code.NONE
    if version < 2:
        assert [(each.feature, each.error_code) for each in same.results] == [
            ("metadata.version", Code.NONE)
        ]
    assert "metadata.version" in refusal(update("metadata.version", 999))
    assert "no.such.version" in refusal(update("no.such.version", 1))
    assert "no.such.version" in refusal(update("no.such.version", 0))
    assert update("kraft.version", before.get("kraft.version", 0)).error_code == Code.NONE
    assert levels(client) == before


@own_feature
def test_an_update_is_whole_or_nothing_and_an_older_release_stays_out(new_cluster):
    cluster = new_cluster(combined=1, settings={NEWER: "true"}).start()
    node = cluster[1]
    assert update_features(cluster, {FEATURE: NEXT}, validate_only=True).error_code == Code.NONE
    assert "group.version" in refusal(update_features(cluster, {FEATURE: NEXT, "group.version": 0}))
    assert f"does not include {NEXT + 1}" in refusal(update_features(cluster, {FEATURE: NEXT + 1}))
    assert "upgrade type is 0" in refusal(update_features(cluster, {FEATURE: NEXT}, 0))
    assert levels(node.client())[FEATURE] == LATEST
    assert update_features(cluster, {FEATURE: NEXT}).error_code == Code.NONE
    assert "as a downgrade" in refusal(update_features(cluster, {FEATURE: LATEST}, UPGRADE))

    node.stop()
    node.settings[NEWER] = None
    node.launch()
    assert node.wait_for_exit() == 1
    assert f"the cluster is at level {NEXT} of klamm.version" in node.log()
    node.settings[NEWER] = "true"
    cluster.start()
    assert update_features(cluster, {FEATURE: LATEST}, SAFE_DOWNGRADE).error_code == Code.NONE
    node.kill()
    node.settings[NEWER] = None
    assert levels(node.start().client())[FEATURE] == LATEST


@own_feature
@pytest.mark.parametrize(
    "layout",
    [{"combined": 3}, pytest.param({"controllers": 3, "brokers": 3}, marks=pytest.mark.full)],
    ids=["combined", "separate"],
)
def test_a_cluster_rolls_forward_and_back_under_load(new_cluster, layout):
    cluster = new_cluster(**layout).start()
    topic = cluster.create_topic({"min.insync.replicas": 2}, partitions=3)
    with cluster.load(topic) as load:
        for node in cluster.nodes:
            assert f"does not include {NEXT}" in refusal(update_features(cluster, {FEATURE: NEXT}))
            replace(cluster, node, is_newer=True)
            load.wait_for_progress()
        assert update_features(cluster, {FEATURE: NEXT}).error_code == Code.NONE
        wait_for_level(cluster, NEXT)

        older = cluster.add_node()
        older.launch()
        assert older.wait_for_exit() == 1
        assert f"the cluster is at level {NEXT} of klamm.version" in older.log()
        cluster.nodes.remove(older)
        older.close()

        assert update_features(cluster, {FEATURE: LATEST}, SAFE_DOWNGRADE).error_code == Code.NONE
        for node in cluster.nodes:
            replace(cluster, node, is_newer=False)
            load.wait_for_progress()
        wait_for_level(cluster, LATEST)
    cluster.assert_holds(topic, load)
