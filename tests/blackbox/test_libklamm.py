"""libklamm as a C program meets it: linked, installed, and with an outcome for each item."""

import re

import pytest

from harness import kafka
from harness.batches import Record
from harness.client import TOPIC, unique_name
from harness.errors import Code
from harness.groups import Group
from harness.wait import now_ms

SOURCES = kafka.ROOT / "tests/libklamm"
UNKNOWN = Code.UNKNOWN_TOPIC_OR_PARTITION


@pytest.fixture
def klamm(pytestconfig):
    return pytestconfig.getoption("klamm").resolve()


@pytest.fixture
def call(klamm, broker):
    def run(name, *items):
        words = [str(word) for item in items for word in item]
        lines = kafka.run(klamm.with_name("libklamm_items"), broker.address, name, *words)
        return [(row[0], *map(int, row[1:])) for row in map(str.split, lines.splitlines())]

    return run


@pytest.fixture
def installed(klamm, tmp_path):
    """A tree that was moved after it was installed, and the flags that its build needs."""
    kafka.run("cmake", "--install", klamm.parent, "--prefix", tmp_path / "first")
    cache = (klamm.parent / "CMakeCache.txt").read_text()
    sanitizers = re.findall(r"^KLAMM_SANITIZE:STRING=(.+)$", cache, re.MULTILINE)
    (compiler,) = re.findall(r"^CMAKE_C_COMPILER:\w+=(.+)$", cache, re.MULTILINE)
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    return prefix, compiler, [f"-fsanitize={names}" for names in sanitizers]


def assert_runs(program, broker, is_shared):
    assert re.fullmatch(r"\d+\.\d+\.\d+\n", kafka.run(program, broker.address, unique_name()))
    assert ("libklamm.so.1" in kafka.run("readelf", "--dynamic", program)) == is_shared


def test_a_cmake_project_finds_the_installed_library(installed, broker, tmp_path):
    prefix, compiler, flags = installed
    options = {"PREFIX_PATH": prefix, "C_COMPILER": compiler, "C_FLAGS": " ".join(flags)}
    defines = [f"-DCMAKE_{name}={value}" for name, value in options.items()]
    kafka.run("cmake", "-GNinja", "-S", SOURCES, "-B", tmp_path / "build", *defines)
    kafka.run("cmake", "--build", tmp_path / "build")
    assert_runs(tmp_path / "build/user_shared", broker, is_shared=True)
    assert_runs(tmp_path / "build/user_static", broker, is_shared=False)


@pytest.mark.parametrize("is_shared", [True, False])
def test_pkg_config_finds_the_installed_library(installed, broker, tmp_path, is_shared):
    prefix, compiler, flags = installed
    (description,) = prefix.rglob("klamm.pc")
    libraries = description.parents[1]
    if not is_shared:
        (libraries / "libklamm.so").unlink()
    how = [] if is_shared else ["--static"]
    flags += kafka.run("pkg-config", "--cflags", "--libs", *how, description).split()
    program = tmp_path / "user"
    kafka.run(
        compiler, SOURCES / "user.c", "-o", program, "-pthread", f"-Wl,-rpath,{libraries}", *flags
    )
    assert_runs(program, broker, is_shared)


def test_offsets_are_listed_with_an_error_for_each_partition(call, client):
    topic, now = client.create_topic(partitions=4), now_ms()
    for partition in range(4):
        records = [Record(b"x", timestamp=now + delta) for delta in (0, 9, 5)]
        client.append(topic, records, partition)
    queries = [(topic.name, *query) for query in enumerate([-2, -1, -3, now + 10, -1])]
    assert call("offsets", *queries, ("absent", 0, -1)) == [
        ("absent", 0, UNKNOWN, -1, -1),
        (topic.name, 0, 0, 0, -1),
        (topic.name, 1, 0, 3, -1),
        (topic.name, 2, 0, 1, now + 9),
        (topic.name, 3, 0, -1, -1),
        (topic.name, 4, UNKNOWN, -1, -1),
    ]


@pytest.mark.parametrize("name", ["elect", "unclean", "reassign"])
def test_one_unknown_partition_does_not_fail_the_others(call, topic, name):
    outcomes = call(name, (topic.name, 7, 1), (topic.name, 0, 1))
    assert [outcome[1:3] for outcome in outcomes] == [(0, 0), (7, UNKNOWN)]


def test_one_unknown_topic_does_not_fail_the_others(call, broker, topic):
    items = [(topic.name, 0, 5), ("absent", 0, 5)]
    assert call("topics", *items) == [("absent", 0, UNKNOWN), (topic.name, 1, 0)]
    group = Group(broker)
    assert [outcome[2] for outcome in call(f"commit={group.name}", *items)] == [UNKNOWN, 0]
    assert group.offsets() == {(topic.name, 0): 5}


def test_metadata_stays_with_its_offset(call, broker, client):
    topic, group = client.create_topic(partitions=2), Group(broker)
    call(f"annotate={group.name}", (topic.name, 1, 7), (topic.name, 0, 5))
    (found,) = group.offset_fetch({topic: [0, 1]}).topics
    kept = {one.partition_index: (one.committed_offset, one.metadata) for one in found.partitions}
    assert kept == {0: (5, "5"), 1: (7, "7")}


@pytest.mark.parametrize("kind", ["shared", "static"])
def test_threads_share_one_libklamm_handle(klamm, broker, client, kind):
    prefix = unique_name()
    version = kafka.run(klamm.with_name(f"libklamm_user_{kind}"), broker.address, prefix)
    assert f"klamm {version}" == kafka.run(klamm, "--version")
    client.settle()
    for name in (f"{prefix}-{index}" for index in range(8)):
        settings = client.configs(TOPIC, name)
        assert (settings["retention.ms"].value, settings["segment.ms"].value) == ("1000", "2000")
        assert len(client.metadata(name).partitions) == 2


@pytest.mark.parametrize(("library", "table"), [("libklamm.so", "-D"), ("libklamm.a", "-g")])
def test_libklamm_exports_what_it_promises_and_no_more(klamm, library, table):
    symbols = kafka.run("nm", table, "--defined-only", "-j", klamm.with_name(library)).split()
    promised = (kafka.ROOT / "tests/libklamm/exports.txt").read_text().split()
    assert (
        sorted(name for name in symbols if not name.startswith(("__odr_asan", "__tsan_")))
        == promised
    )
    folder = kafka.ROOT / "include/klamm"
    header = "".join(path.read_text() for path in folder.iterdir())
    assert sorted(re.findall(r"^KLAMM_API [^(]*?(\w+)\(", header, re.MULTILINE)) == promised
