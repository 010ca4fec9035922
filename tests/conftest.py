"""Fixtures that run each test against Klamm or, with --broker=kafka, against Apache Kafka.

broker    a running Node, shared between tests: use names of your own and undo what is cluster-wide.
          @pytest.mark.settings({...}) gives one that is shared by the tests with those settings.
client    a Client connected to `broker`
topic     a new topic of one partition on `broker`
new_node  new_node(settings) makes a Node for this test alone; call start() on it
security  security.secure(node or cluster, protocol) secures its listeners, before it starts
secured   a running Node shared by a file's tests, once its fixture `prepare` has been called on it

cluster         a running Cluster for this test alone: the brokers 1, 2 and 3 and the controller 101
shared_cluster  the same, shared by a file's tests. Nodes that one leaves down are brought back for
                the next. A file may define the fixture `shared_layout` to have other nodes.
new_cluster     new_cluster(combined=3, ...) makes any other, from Cluster's arguments; call start()

worker      a running standalone Connect Worker on `broker`, shared by a file's tests. Connectors go
            after each. A file may define the fixture `worker_settings` to add settings.
any_worker  the same, but distributed and alone in its group; a full run also tries a standalone one
new_worker  new_worker(bootstrap_servers, settings, group=..., program=...) makes a Worker for this
            test alone, distributed if it has a group; call start() on it

bucket    a new Bucket in a MinIO that tests share. Mark the test as full.
s3_proxy  a Proxy in front of that MinIO, for this test alone: bucket.settings(s3_proxy.address)
mock_s3   a MockS3 for this test alone, which needs no MinIO: mock_s3.new_bucket()
new_store new_store(settings, env) opens an ObjectStore for this test alone
"""

import contextlib
from pathlib import Path

import pytest

from harness.client import unique_name
from harness.cluster import Cluster
from harness.connect import Worker
from harness.http_proxy import Proxy
from harness.kafka import ROOT
from harness.minio import Minio
from harness.mock_aws import MockS3
from harness.node import QUICK_SETTINGS, Node, NodeError, Program
from harness.object_store import ObjectStore
from harness.security import Security


def pytest_addoption(parser):
    parser.addoption(
        "--broker", choices=["klamm", "kafka"], default="klamm", help="the broker under test"
    )
    parser.addoption(
        "--klamm", type=Path, default=ROOT / "build/asan/klamm", help="the klamm program to test"
    )


def pytest_report_header(config):
    is_klamm = config.getoption("broker") == "klamm"
    return f"broker: {config.getoption('klamm') if is_klamm else 'Apache Kafka'}"


def pytest_collection_modifyitems(config, items):
    for item in items:
        for name in ("klamm_only", "kafka_only"):
            marker = item.get_closest_marker(name)
            if marker and not (marker.args or marker.kwargs.get("reason")):
                raise pytest.UsageError(f"{item.nodeid}: {name} needs a reason")
    other = "klamm_only" if config.getoption("broker") == "kafka" else "kafka_only"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
    items[:] = [item for item in items if not item.get_closest_marker(other)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"a test runs or is deselected by a marker; it skipped: {report.longrepr}"
    if report.failed and report.when != "teardown":
        in_clusters = [node for cluster in item.stash.get(CLUSTERS, []) for node in cluster.nodes]
        for node in item.stash.get(NODES, []) + in_clusters:
            if node.log_file.exists():
                report.sections.append((f"end of {node.log_file}", node.log()[-3000:]))
    return report


NODES = pytest.StashKey[list]()
CLUSTERS = pytest.StashKey[list]()


class SharedNodes:
    """Keeps the plain node, and the latest one with other settings, running between tests."""

    def __init__(self, program, tmp_path_factory):
        self.program = program
        self.tmp_path_factory = tmp_path_factory
        self.nodes = {}

    def get(self, settings):
        key = frozenset(settings.items())
        if key not in self.nodes:
            for other in [other for other in self.nodes if key and other]:
                self.nodes.pop(other).close()
            folder = self.tmp_path_factory.mktemp("shared")
            with contextlib.ExitStack() as on_failure:
                node = on_failure.enter_context(
                    Node(self.program, folder, QUICK_SETTINGS | settings)
                )
                self.nodes[key] = node.start()
                on_failure.pop_all()
        return self.nodes[key]

    def give_back(self, node):
        """A node that has failed fails this test alone; the next test gets a new one."""
        node.close_clients()
        try:
            node.check()
        except NodeError:
            self.nodes = {key: other for key, other in self.nodes.items() if other is not node}
            with contextlib.suppress(NodeError):
                node.close()
            raise

    def close(self):
        with contextlib.ExitStack() as stack:
            for node in self.nodes.values():
                stack.push(node)


class SharedWorkers:
    """Keeps groups of Connect workers running between tests, and free of connectors."""

    def __init__(self, program, tmp_path_factory):
        self.program = program
        self.tmp_path_factory = tmp_path_factory
        self.groups = {}

    @contextlib.contextmanager
    def lend(self, request, broker, settings, *, distributed=False, count=1):
        """After a failure the next test gets new ones."""
        key = (broker.address, frozenset(settings.items()), distributed, count)
        is_new = key not in self.groups
        if is_new:
            group = unique_name("connect") if distributed else None
            folders = [self.tmp_path_factory.mktemp("worker") for _ in range(count)]
            self.groups[key] = [
                Worker(self.program, folder, broker.address, settings, group=group)
                for folder in folders
            ]
        workers = self.groups[key]
        request.node.stash.setdefault(NODES, []).extend(workers)
        failures = request.session.testsfailed
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.groups.pop, key)
            for worker in workers:
                on_failure.push(worker)
            if is_new:
                for worker in workers:
                    worker.start()
            yield workers
            if request.session.testsfailed == failures:
                for worker in workers:
                    worker.delete_all()
                    worker.check()
                on_failure.pop_all()

    def close(self):
        with contextlib.ExitStack() as stack:
            for workers in self.groups.values():
                for worker in workers:
                    stack.push(worker)


def quick_kafka(folder):
    """An archive of the classes that one node has loaded halves what each later start costs."""
    options, archive = "-XX:TieredStopAtLevel=1", folder / "classes.jsa"
    first = Program(None, jvm_options=f"{options} -XX:ArchiveClassesAtExit={archive}")
    with Node(first, folder, QUICK_SETTINGS) as node:
        client = node.start().client()
        client.append(client.create_topic(), [b"x"])
        node.stop()
    return Program(None, jvm_options=f"{options} -XX:SharedArchiveFile={archive}")


@pytest.fixture(scope="session")
def program(pytestconfig, tmp_path_factory):
    if pytestconfig.getoption("broker") == "kafka":
        return quick_kafka(tmp_path_factory.mktemp("kafka"))
    path = pytestconfig.getoption("klamm").resolve()
    if not path.is_file():
        pytest.fail(f"there is no {path}: build it, or pass --klamm=PATH", pytrace=False)
    return Program(path)


@pytest.fixture(scope="session")
def shared_nodes(program, tmp_path_factory):
    with contextlib.closing(SharedNodes(program, tmp_path_factory)) as nodes:
        yield nodes


@pytest.fixture
def broker(request, shared_nodes):
    marker = request.node.get_closest_marker("settings")
    node = shared_nodes.get(marker.args[0] if marker else {})
    request.node.stash.setdefault(NODES, []).append(node)
    yield node
    shared_nodes.give_back(node)


@pytest.fixture
def client(broker):
    return broker.client()


@pytest.fixture
def topic(client):
    return client.create_topic()


@pytest.fixture
def new_node(request, program, tmp_path_factory):
    with contextlib.ExitStack() as stack:

        def make(settings=None, *, program=program):
            folder = tmp_path_factory.mktemp("node")
            node = stack.enter_context(Node(program, folder, QUICK_SETTINGS | (settings or {})))
            request.node.stash.setdefault(NODES, []).append(node)
            return node

        yield make


@pytest.fixture(scope="session")
def security(tmp_path_factory):
    return Security(tmp_path_factory.mktemp("security"))


@pytest.fixture(scope="module")
def node_of_file(program, tmp_path_factory, prepare):
    with Node(program, tmp_path_factory.mktemp("secured"), QUICK_SETTINGS) as node:
        prepare(node)
        yield node.start()


@pytest.fixture
def secured(request, node_of_file):
    request.node.stash.setdefault(NODES, []).append(node_of_file)
    yield node_of_file
    node_of_file.close_clients()
    node_of_file.check()


@pytest.fixture
def new_cluster(request, program, tmp_path_factory):
    with contextlib.ExitStack() as stack:

        def make(*, program=program, **options):
            cluster = Cluster(program, tmp_path_factory.mktemp("cluster"), **options)
            request.node.stash.setdefault(CLUSTERS, []).append(cluster)
            return stack.enter_context(cluster)

        yield make


@pytest.fixture
def cluster(new_cluster):
    return new_cluster(controllers=1, brokers=3).start()


@pytest.fixture(scope="module")
def shared_layout():
    return {"controllers": 1, "brokers": 3}


@pytest.fixture(scope="module")
def clusters_of_file():
    """Holds the shared cluster while there is one."""
    clusters = []
    yield clusters
    for cluster in clusters:
        cluster.close()


@pytest.fixture
def shared_cluster(request, program, tmp_path_factory, shared_layout, clusters_of_file):
    """After a failure the next test gets a new one."""
    if not clusters_of_file:
        folder = tmp_path_factory.mktemp("cluster")
        clusters_of_file.append(Cluster(program, folder, **shared_layout))
    (cluster,) = clusters_of_file
    request.node.stash.setdefault(CLUSTERS, []).append(cluster)
    failures = request.session.testsfailed
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(clusters_of_file.clear)
        on_failure.push(cluster)
        cluster.heal()
        yield cluster
        for node in cluster.nodes:
            node.close_clients()
        cluster.check()
        if request.session.testsfailed == failures:
            on_failure.pop_all()


@pytest.fixture(scope="module")
def shared_workers(program, tmp_path_factory, shared_nodes):
    """Asks for the nodes so that they outlive the workers."""
    with contextlib.closing(SharedWorkers(program, tmp_path_factory)) as workers:
        yield workers


@pytest.fixture
def worker_settings():
    return {}


@pytest.fixture
def worker(request, shared_workers, broker, worker_settings):
    with shared_workers.lend(request, broker, worker_settings) as (worker,):
        yield worker


@pytest.fixture(params=[pytest.param("standalone", marks=pytest.mark.full), "distributed"])
def any_worker(request, shared_workers, broker, worker_settings):
    distributed = request.param == "distributed"
    with shared_workers.lend(request, broker, worker_settings, distributed=distributed) as (one,):
        yield one


@pytest.fixture
def new_worker(request, program, tmp_path_factory, new_node, new_cluster):
    """Asks for the makers of brokers so that what they make outlives the workers."""
    with contextlib.ExitStack() as stack:

        def make(bootstrap_servers, settings=None, *, group=None, program=program):
            folder = tmp_path_factory.mktemp("worker")
            worker = Worker(program, folder, bootstrap_servers, settings, group=group)
            request.node.stash.setdefault(NODES, []).append(worker)
            return stack.enter_context(worker)

        yield make


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(request, minio):
    assert request.node.get_closest_marker("full"), "only a full run installs MinIO"
    return minio.new_bucket()


@pytest.fixture
def s3_proxy(minio):
    with Proxy(minio.address) as proxy:
        yield proxy


@pytest.fixture
def mock_s3():
    with MockS3() as server:
        yield server


@pytest.fixture
def new_store(program):
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(ObjectStore(program.klamm, *arguments))
