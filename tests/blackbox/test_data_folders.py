"""What start-up makes of partitions' folders and of the metadata journal."""

import shutil

import pytest

from harness.client import TOPIC
from harness.refusal import contents, refusal
from harness.wait import wait_for_value

pytestmark = pytest.mark.klamm_only("the folders' identity and the journal are Klamm's")


@pytest.fixture
def node(new_node):
    """Stopped, with topics `left` and `right` in a folder each, holding their own names."""
    node = new_node()
    node.settings["log.dirs"] = f"{node.folder}/first,{node.folder}/second"
    client = node.start().client()
    for name in ("left", "right"):
        client.append(client.create_topic(name=name), [name.encode()])
    node.stop()
    assert [node.partition_dir(name).parent for name in ("left", "right")] == node.log_dirs
    return node


def values(node, name):
    client = node.client()
    return client.read_values(client.find_topic(name))


def folders_like(node, pattern):
    return [path for log_dir in node.log_dirs for path in log_dir.glob(pattern)]


def journal(node):
    return node.log_dirs[0] / "__klamm_metadata/journal"


@pytest.mark.parametrize("how", ["unmounted", "unlisted"])
def test_a_lost_disk_stops_start_up_until_the_loss_is_accepted(node, how):
    first, second = node.log_dirs
    shutil.rmtree(second)
    if how == "unmounted":
        second.mkdir()
    else:
        node.settings["log.dirs"] = str(first)
    assert f"{first}/klamm.accept-loss" in refusal(node)

    (first / "klamm.accept-loss").touch()
    node.start()
    assert (values(node, "left"), values(node, "right")) == ([b"left"], [])
    assert not (first / "klamm.accept-loss").exists()
    node.restart()


def test_a_folder_can_be_emptied_by_hand_and_dropped(node):
    first, second = node.log_dirs
    shutil.move(second / "right-0", first)
    node.settings["log.dirs"] = str(first)
    assert values(node.start(), "right") == [b"right"]


def test_a_partition_in_two_folders_is_refused(node):
    first, second = node.log_dirs
    shutil.copytree(second / "right-0", first / "right-0")
    assert f"right-0 is in both {first} and {second}" in refusal(node)


def test_reordered_folders_are_told_where_the_journal_is(node):
    first, second = node.log_dirs
    node.settings["log.dirs"] = f"{second},{first}"
    assert f"under {first}; set metadata.log.dir" in refusal(node)
    node.settings["metadata.log.dir"] = str(first)
    assert values(node.start(), "left") == [b"left"]


def test_one_folder_under_two_names_is_refused(node):
    (node.folder / "link").symlink_to(node.log_dirs[0])
    node.settings["log.dirs"] += f",{node.folder}/link"
    assert "names one folder twice" in refusal(node)


@pytest.mark.parametrize("snapshot_bytes", [1, 2**20])
def test_a_deletion_that_a_crash_cut_short_is_finished_and_spares_its_namesake(
    node, snapshot_bytes
):
    node.settings["metadata.log.max.record.bytes.between.snapshots"] = snapshot_bytes
    saved = shutil.copytree(node.partition_dir("left"), node.folder / "saved")
    client = node.start().client()
    client.delete_topic(client.find_topic("left"))
    client.append(client.create_topic(name="left"), [b"new"])
    node.stop()
    shutil.move(saved, node.log_dirs[1] / "left-0")

    node.start()
    assert values(node, "left") == [b"new"]
    wait_for_value(lambda: folders_like(node, "left-0*"), [node.log_dirs[0] / "left-0"])


def test_a_partition_that_an_old_journal_never_knew_is_set_aside_whole(node):
    old_journal = journal(node).read_bytes()
    client = node.start().client()
    client.append(client.create_topic(name="later"), [b"precious"])
    node.stop()
    saved = sorted(contents(node.partition_dir("later")).values())
    journal(node).write_bytes(old_journal)
    journal(node).with_name("snapshot").unlink()  # Which would show that the journal is old.

    client = node.start().client()
    assert client.read_values(client.create_topic(name="later")) == []
    node.restart()
    (stray,) = folders_like(node, "later-0.*-stray")
    assert sorted(contents(stray).values()) == saved


def test_the_longest_name_and_one_that_looks_deleted_are_topics_like_any_other(node):
    names = ["n" * 249, "a-0." + "A" * 22 + "-delete"]
    client = node.start().client()
    for name in names:
        client.append(client.create_topic(name=name), [b"x"])
    node.restart("kill")
    client = node.client()
    for name in names:
        assert values(node, name) == [b"x"]
        client.delete_topic(client.find_topic(name))
        wait_for_value(lambda name=name: folders_like(node, name[:20] + "*"), [])


def test_snapshots_keep_the_journal_short_and_lose_nothing(node):
    node.settings["metadata.log.max.record.bytes.between.snapshots"] = 2000
    client = node.start().client()
    producer_id = client.new_producer_id()
    for value in range(200):
        client.incremental_alter_configs(TOPIC, "left", {"retention.bytes": 10**9 + value})
    assert journal(node).stat().st_size < 4000
    node.restart("kill")
    client = node.client()
    assert client.configs(TOPIC, "left")["retention.bytes"].value == str(10**9 + 199)
    assert client.new_producer_id() > producer_id
    assert values(node, "right") == [b"right"]


def test_a_damaged_journal_is_refused(node):
    journal(node).write_bytes(journal(node).read_bytes().replace(b"right", b"wrong"))
    assert f"{journal(node)}: it is damaged at byte" in refusal(node)
