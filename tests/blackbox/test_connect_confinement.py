"""What a user of the REST API cannot make a worker read or write."""

import os
import threading

import pytest

from harness.connect import (
    FILE_SOURCE,
    SECRET_PROVIDERS,
    append_lines,
    connector_path,
    file_sink,
    file_source,
    send_lines,
    stamping,
    texts_of,
    wait_for_lines,
    wait_for_texts,
)
from harness.security import jaas
from harness.wait import wait_until

pytestmark = pytest.mark.klamm_only("Kafka has no connector.allowed.paths")

OUTSIDE = "is outside the worker's connector.allowed.paths"
URLS = "org.apache.kafka.sasl.oauthbearer.allowed.urls"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The folders `in` and `also` are allowed, the second by way of a link."""
    root = tmp_path_factory.mktemp("confined")
    for name in ("in", "in-not", "also", "out", "vault"):
        (root / name).mkdir()
    (root / "alias").symlink_to("also")
    for folder in ("out", "in-not"):
        (root / folder / "private").write_text("key=hunter2\n")
    for name, target in {
        "file-link": "../out/private",
        "folder-link": root / "out",
        "dangling": root / "out/new",
        "loop": "loop",
    }.items():
        (root / "in" / name).symlink_to(target)
    return root


@pytest.fixture
def worker_settings(root):
    return SECRET_PROVIDERS | {
        "connector.allowed.paths": f"{root}/in/, {root}/alias",
        "config.providers.file.param.allowed.paths": f"{root}/vault",
        URLS: f"file:{root}/token",
    }


@pytest.fixture
def folder(root, topic):
    (root / "in" / topic.name).mkdir()
    return root / "in" / topic.name


def refusal(worker, config):
    status, message = worker.call("POST", "/connectors", {"name": "a", "config": config}).error
    assert status == 400
    return message


def files_source(patterns, topic):
    return {
        "connector.class": FILE_SOURCE,
        "files": patterns,
        "topic": topic,
        "files.refresh.interval.ms": "20",
    }


def swap(path, target):
    """In one step, as someone who may write in the folder can."""
    (link := path.with_name("next")).symlink_to(target)
    link.replace(path)


@pytest.mark.parametrize("make", [file_source, file_sink, files_source])
@pytest.mark.parametrize(
    "path",
    [
        "out/private",
        "out/new",
        "in-not/private",
        "in/../out/private",
        "in/absent/../../out/private",
        "in/file-link",
        "in/folder-link/private",
        "in/folder-link/../in-not/private",
        "in/dangling",
        "in/loop",
        "*/private",
    ],
)
def test_a_path_that_leads_outside_is_refused_by_name(worker, root, make, path):
    assert f"{root}/{path} {OUTSIDE}" in refusal(worker, make(f"{root}/{path}", "t"))
    assert os.listdir(root / "out") == ["private"]


def test_a_relative_path_starts_at_the_workers_folder(worker):
    assert f"worker.properties {OUTSIDE}" in refusal(worker, file_source("worker.properties", "t"))


def test_links_among_allowed_folders_work_even_before_their_files_exist(
    worker, client, topic, root, folder
):
    (folder / "input").symlink_to(root / "alias/input")
    (folder / "output").symlink_to("../../also/output")
    worker.create(file_source(folder / "input", topic.name))
    worker.create(file_sink(folder / "output", topic.name))
    append_lines(root / "also/input", ["a", "b"])
    wait_for_lines(root / "also/output", ["a", "b"])


def test_a_glob_passes_over_matches_outside_and_does_not_show_their_names(
    worker, client, topic, root, folder
):
    append_lines(folder / "own", ["a"])
    (folder / "stray").symlink_to(root / "out/private")
    patterns = f"{folder}/*,{root}/in/.?/out/*,{root}/in/folder-l*/*"
    name = worker.create(files_source(patterns, topic.name))
    assert [task["files"] for task in worker.task_configs(name)] == [f"{folder}/own"]
    wait_for_texts(client, topic, ["a"])
    assert f"passing over 3 of the files that match: {folder}/stray {OUTSIDE}" in worker.log()


@pytest.mark.parametrize("swapped", ["file", "folder"])
def test_a_source_does_not_follow_a_link_that_is_swapped_in_later(
    worker, client, topic, root, folder, swapped
):
    (folder / "real").mkdir()
    (folder / "logs").symlink_to("real")
    path = folder / "logs/private"
    append_lines(path, ["a"])
    name = worker.create(file_source(path, topic.name))
    wait_for_texts(client, topic, ["a"])
    swap(*((path, root / "out/private") if swapped == "file" else (folder / "logs", root / "out")))
    assert f"{path} {OUTSIDE}" in worker.wait_for_failure(name)
    assert texts_of(client, topic) == ["a"]


def test_a_link_with_a_rotated_files_name_is_not_read(worker, client, topic, root, folder):
    path = folder / "app.log"
    append_lines(path, ["a"])
    os.utime(path, (1, 1))  # So the private file seems to come between this one and the next.
    worker.create(file_source(path, topic.name))
    wait_for_texts(client, topic, ["a"])
    (folder / "app.log.1").symlink_to(root / "out/private")
    path.rename(folder / "app.log.2")
    append_lines(path, ["b"])
    wait_for_texts(client, topic, ["a", "b"])


def test_a_sink_does_not_follow_a_link_that_is_swapped_in_later(
    worker, client, topic, root, folder
):
    name = worker.create(file_sink(folder / "out", topic.name))
    (folder / "out").rename(folder / "kept")
    swap(folder / "out", root / "out/private")
    send_lines(client, topic, ["a"])
    wait_for_lines(folder / "kept", ["a"])
    worker.ok("POST", connector_path(name, "tasks", 0, "restart"))
    assert f"{folder}/out {OUTSIDE}" in worker.wait_for_failure(name)
    assert (root / "out/private").read_text() == "key=hunter2\n"


@pytest.mark.full
def test_a_link_that_keeps_changing_never_lets_a_sink_out(worker, topic, root, folder):
    (folder / "real").mkdir()
    (folder / "way").symlink_to("real")
    name = worker.create(file_sink(folder / "way/raced", topic.name))
    is_done = threading.Event()

    def keep_swapping():
        while not is_done.is_set():
            swap(folder / "way", root / "out")
            swap(folder / "way", "real")

    (swapper := threading.Thread(target=keep_swapping)).start()
    try:
        for _ in range(60):
            worker.call("POST", connector_path(name, "tasks", 0, "restart"))
    finally:
        is_done.set()
        swapper.join()
    assert f"{folder}/way/raced {OUTSIDE}" in worker.log()
    assert os.listdir(root / "out") == ["private"]


# Other ways to a file


def test_a_providers_allowed_paths_hold_against_links(worker, client, topic, root, folder):
    (root / "vault/v1").write_text("key=fine\n")
    (root / "vault/current").symlink_to("v1")
    (root / "vault/stray").symlink_to(root / "out/private")
    append_lines(folder / "input", ["a"])
    source = file_source(folder / "input", topic.name)
    for path in ("vault/stray", "vault/../out/private", "out/private"):
        message = refusal(worker, source | stamping(f"${{file:{root}/{path}:key}}"))
        assert f"{root}/{path} is outside config.providers.file.param.allowed.paths" in message
    worker.create(source | stamping(f"${{file:{root}/vault/current:key}}"))
    wait_for_texts(client, topic, ['{"line":"a","stamp":"fine"}'])


def test_a_connector_cannot_declare_providers_of_its_own(worker, client, topic, root, folder):
    append_lines(folder / "input", ["a"])
    reference = f"${{mine:{root}/out/private:key}}"
    declared = {
        "config.providers": "mine",
        "config.providers.mine.class": SECRET_PROVIDERS["config.providers.file.class"],
    }
    worker.create(file_source(folder / "input", topic.name) | stamping(reference) | declared)
    wait_for_texts(client, topic, [f'{{"line":"a","stamp":"{reference}"}}'])


@pytest.mark.parametrize(
    "key",
    [
        "producer.override.ssl.keystore.location",
        "admin.override.ssl.truststore.location",
        "producer.override.java.security.auth.login.config",
        "source.cluster.ssl.keystore.location",
    ],
)
def test_a_clients_files_are_confined_too(worker, root, key):
    config = file_source(root / "in/a", "t") | {key: f"{root}/in/file-link"}
    assert refusal(worker, config) == f"{key}: {root}/in/file-link {OUTSIDE}"


@pytest.mark.parametrize("keyword", ["passfile", "sslkey"])
def test_so_are_the_files_in_a_databases_address(worker, root, keyword):
    url = f"postgresql:///db?host={root}/in&{keyword}={root}/out/private"
    config = {"connector.class": "PostgresqlSink", "topics": "t", "connection.url": url}
    assert f"{keyword}: {root}/out/private {OUTSIDE}" in refusal(worker, config)


def test_a_connector_gets_tokens_only_from_where_the_worker_allows(worker, root):
    key = "producer.override.sasl.oauthbearer.token.endpoint.url"
    config = file_source(root / "in/a", "t") | {
        "name": "a",
        "producer.override.security.protocol": "SASL_PLAINTEXT",
        "producer.override.sasl.mechanism": "OAUTHBEARER",
        "producer.override.sasl.jaas.config": jaas("OAUTHBEARER"),
    }
    message = refusal(worker, config | {key: f"file:{root}/out/private"})
    assert message == f"{key}: file:{root}/out/private is not among the worker's {URLS}"
    validate = "/connector-plugins/FileStreamSource/config/validate"
    assert worker.ok("PUT", validate, config | {key: f"file:{root}/token"})["error_count"] == 0


@pytest.mark.full
@pytest.mark.parametrize("is_listed", [False, True])
def test_no_endpoint_is_allowed_until_one_is_listed_as_for_java(
    broker, new_worker, root, is_listed
):
    url = f"file:{root}/token"
    worker = new_worker(broker.address).start(env={"KAFKA_OPTS": f"-D{URLS}={url}" * is_listed})
    config = file_source(root / "in/a", "t") | {
        "name": "a",
        "x.sasl.oauthbearer.token.endpoint.url": url,
    }
    reply = worker.call("PUT", "/connector-plugins/FileStreamSource/config/validate", config)
    assert (reply.status, URLS.encode() in reply.body) == (
        (200, False) if is_listed else (400, True)
    )


# The setting


@pytest.mark.full
def test_an_empty_list_fails_a_stored_connector_and_open_providers_are_reported(
    broker, new_worker, topic, folder
):
    worker = new_worker(broker.address, SECRET_PROVIDERS, group=topic.name + "-group").start()
    name = worker.create(file_source(folder / "input", topic.name))
    worker.settings["connector.allowed.paths"] = ""
    worker.restart()
    assert f"{folder}/input {OUTSIDE}" in worker.wait_for_failure(name)
    wait_until(lambda: "set config.providers.file.param.allowed.paths" in worker.log(), "a warning")
    assert "provider env" not in worker.log()


def test_a_relative_folder_stops_the_worker(broker, new_worker):
    worker = new_worker(broker.address, {"connector.allowed.paths": "/srv,logs"})
    worker.launch()
    assert worker.wait_for_exit() == 1
    assert "connector.allowed.paths" in worker.log() and "absolute paths" in worker.log()
