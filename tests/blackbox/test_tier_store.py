"""What every object store promises, and what the broker makes of a plug-in's answers."""

import random

import pytest

from harness.object_store import CLASS, StoreError

pytestmark = pytest.mark.klamm_only("Kafka has no store of its own")

MIB = 1 << 20
DATA = random.Random(1).randbytes(11 * MIB)
PREFIX = "rsm.config.key.prefix"


@pytest.fixture(params=["folder", "plug-in", "mock", pytest.param("minio", marks=pytest.mark.full)])
def settings(request, program, tmp_path):
    if request.param == "folder":
        return {CLASS: "FileSystemRemoteStorageManager", "rsm.config.storage.root": tmp_path}
    if request.param == "plug-in":
        library = program.klamm.with_name("flat_storage.so")
        return {CLASS: library, "rsm.config.flat.folder": tmp_path}
    server = request.getfixturevalue("mock_s3" if request.param == "mock" else "minio")
    parts = {"rsm.config.storage.s3.multipart.upload.part.size": 5 * MIB}
    return server.new_bucket().settings() | parts


@pytest.fixture
def store(new_store, settings):
    return new_store(settings)


@pytest.mark.parametrize("in_memory", [False, pytest.param(True, marks=pytest.mark.full)])
def test_what_is_put_replaces_what_was_there(store, in_memory):
    for size in (1, len(DATA), 0, 256 * 1024 + 1):
        store.put("t/p/0.log", DATA[:size], in_memory=in_memory)
        assert store.get_all("t/p/0.log") == DATA[:size]
    assert store.keys() == ["t/p/0.log"]
    assert "does nothing" not in store.log()


def test_a_read_gives_exactly_its_range_or_fails(store):
    store.put("a", DATA[:MIB])
    for position, size in ((0, 1), (5, 300_000), (MIB - 1, 1), (0, MIB)):
        assert store.get("a", position, size, threads=4) == DATA[position : position + size]
    for position, has in ((MIB - 1, 1), (MIB, 0), (1 << 40, 0)):
        with pytest.raises(StoreError, match=f"^KAFKA_STORAGE_ERROR: .*only {has} of the 2 bytes"):
            store.get("a", position, 2)
    assert store.get_all("a", limit=MIB) == DATA[:MIB]
    with pytest.raises(StoreError, match=f"longer than the limit of {MIB - 1} bytes"):
        store.get_all("a", limit=MIB - 1)


def test_what_is_absent_is_not_found_and_may_be_deleted(store):
    store.put("t/a", b"1")
    store.put("t/ab", b"2")
    for key in ("t/a", "t/a", "never/was"):
        store.delete(key)
    for key in ("t/a", "t", "never/was"):
        with pytest.raises(StoreError, match=f"^RESOURCE_NOT_FOUND: reading {key} in "):
            store.get_all(key)
    assert store.keys() == ["t/ab"]


def test_a_listing_is_sorted_and_keeps_to_its_folder(store):
    keys = ["t/p-1/B", "t/p-1/a", "t/p-1/a.x", "t/p-1/deep/er", "t/p-10/a", "t/p-1_", "u/p-1/a"]
    for key in reversed(keys):
        store.put(key, b"")
    assert store.keys() == keys
    assert store.keys("t/p-1/") == keys[:4]
    assert store.keys("none/") == []


def test_prefixes_keep_stores_apart_and_are_taken_as_text(new_store, settings):
    odd = new_store(settings | {PREFIX: "a b+c%20&é?#/x-"})
    plain = new_store(settings)
    odd.put("k/1", b"odd")
    plain.put("k/1", b"plain")
    plain.delete("k/1")
    assert (odd.keys(), plain.keys()) == (["k/1"], [])
    assert odd.get_all("k/1") == b"odd"


def test_a_put_that_fails_leaves_the_old_object(store):
    store.put("a", b"old")
    with pytest.raises(StoreError, match=r"^KAFKA_STORAGE_ERROR: writing a in .*the source"):
        store.put("a", DATA[: 6 * MIB], size=7 * MIB)
    assert (store.get_all("a"), store.keys()) == (b"old", ["a"])


@pytest.fixture
def moody(program):
    return {CLASS: program.klamm.with_name("moody_storage.so")}


def test_a_plugin_is_tried_again_until_its_deadline(new_store, moody):
    store = new_store(moody | {"rsm.config.colour": "red"})
    assert "rsm.config.colour does nothing" in store.log()
    assert store.get("third-time", 0, 2) == b"33"
    with pytest.raises(StoreError, match=r"^REQUEST_TIMED_OUT: .* moody_storage.so: .*gave up"):
        store.get("stuck", 0, 1, timeout_ms=500)


def test_a_plugins_mistakes_are_caught(new_store, moody):
    store = new_store(moody)
    assert store.keys("a/") == ["a/1", "a/2"]
    store.delete("absent")
    for call, message in (
        (lambda: store.put("a", b"1"), "read outside the object"),
        (lambda: store.get("too-much", 0, 2), "claims 3 bytes of the 2"),
        (lambda: store.get("mute", 0, 2), "returned 3 and gave no reason"),
        (lambda: store.delete("a"), "it is %s locked"),
        (lambda: store.keys("absent/"), "returned 1"),
    ):
        with pytest.raises(StoreError, match=f"^KAFKA_STORAGE_ERROR: .*{message}"):
            call()


def test_a_library_that_cannot_serve_is_refused(new_store, program, moody):
    for library, mood, message in (
        ("missing.so", "", "No such file"),
        ("pinned_placer.so", "", "no function klamm_remote_storage_entry"),
        ("flat_storage.so", "", "rsm.config.flat.folder must be a folder"),
        ("moody_storage.so", "declines", "declines"),
        ("moody_storage.so", "other-abi", "ABI version 2, and this release has 1"),
        ("moody_storage.so", "newer", "needs a later release"),
        ("moody_storage.so", "short", "lacks one of"),
    ):
        with pytest.raises(StoreError, match=f"^INVALID_CONFIG: .*{library}: .*{message}"):
            new_store({CLASS: program.klamm.with_name(library)}, {"MOODY_STORAGE": mood})
