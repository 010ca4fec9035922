"""Klamm as it is installed: by CMake, from the .deb, and from a clone. No test installs it here."""

import contextlib
import json
import os
import re
import socket
import subprocess

import pytest

from harness import kafka
from harness.kafka import ROOT
from harness.wait import PATIENCE_S

UNITS = ("klamm.service", "klamm-connect.service")
BUILD_TIMEOUT_S = 1800


def assert_serves_with_plugins(newcomer, prefix):
    """Builds the examples from the installed files alone, and has each of them do its work."""
    newcomer.environment["PATH"] = f"{prefix}/bin:{newcomer.environment['PATH']}"
    newcomer.environment["PKG_CONFIG_PATH"] = f"{prefix}/lib/pkgconfig"
    doc, home = f"{prefix}/share/doc/klamm", newcomer.home
    assert newcomer.run("id -u") != "0\n"
    newcomer.run(f"cp -R {doc}/examples . && make -C examples")
    settings = {
        "replica.placer.class.name": f"{home}/examples/pinned_placer.so",
        "replica.placer.pin.elsewhere-": "2",
        "remote.log.storage.system.enable": "true",
        "remote.log.storage.manager.class.name": f"{home}/examples/flat_storage.so",
        "remote.log.manager.task.interval.ms": 50,
        "rsm.config.flat.folder": f"{home}/tier",
    }
    overrides = " ".join(f"--override {key}={value}" for key, value in settings.items())
    newcomer.serve(f"mkdir tier && exec klamm serve {overrides}", "is serving")
    newcomer.run("! klamm topics create elsewhere-1")
    tiered = "--config remote.storage.enable=true --config segment.ms=1"
    newcomer.run(f"klamm topics create counts {tiered}")
    connector = "name=c\nconnector.class=CounterSource\ntopic=counts\ncounters=a\ninterval.ms=20\n"
    (home / "counter.properties").write_text(connector)
    worker = f"{doc}/config/connect-standalone.properties --override plugin.path=examples"
    newcomer.serve(f"klamm connect {worker} counter.properties", "serves its REST API")
    assert len(newcomer.run("kcat -C -b localhost:9092 -t counts -o 0 -c 3").splitlines()) == 3
    newcomer.run("until ls tier/*.log; do sleep 0.05; done")


def test_what_cmake_installs_serves_and_builds_the_examples(newcomer):
    prefix = newcomer.home / ".local"
    kafka.run("cmake", "--install", ROOT / "build/release", "--prefix", prefix)
    assert_serves_with_plugins(newcomer, prefix)
    assert newcomer.run("man --where klamm-log") == f"{prefix}/share/man/man1/klamm-log.1\n"
    for name in ("bash-completion/completions/klamm", "zsh/site-functions/_klamm"):
        assert "reset-offsets" in (prefix / "share" / name).read_text()
    for name in ("server.properties", "cluster/node-3.properties", "alerts/klamm.yml"):
        assert (prefix / "share/doc/klamm/config" / name).is_file()


@pytest.mark.full
@pytest.mark.timeout(BUILD_TIMEOUT_S)
def test_a_clone_builds_serves_and_installs(newcomer):
    newcomer.run(f"git clone --quiet --depth 1 file://{ROOT} klamm")
    newcomer.serve("cd klamm && exec scripts/run", "is serving", BUILD_TIMEOUT_S)
    assert (
        newcomer.run("echo hi | kcat -P -b localhost -t t && kcat -Ceq -b localhost -t t") == "hi\n"
    )
    newcomer.servers.close()
    install = "cmake --install build/release --prefix ~/.local"
    newcomer.run(f"cd klamm && scripts/build && {install} && rm -rf ~/klamm", BUILD_TIMEOUT_S)
    assert_serves_with_plugins(newcomer, newcomer.home / ".local")


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    return kafka.run(ROOT / "scripts/package", tmp_path_factory.mktemp("deb")).strip()


@pytest.mark.full
def test_the_deb_serves_and_builds_the_examples(newcomer, deb):
    kafka.run("dpkg-deb", "--extract", deb, newcomer.home / "root")
    assert_serves_with_plugins(newcomer, newcomer.home / "root/usr")
    conffiles = kafka.run("dpkg-deb", "--info", deb, "conffiles").split()
    assert conffiles == ["/etc/klamm/connect.properties", "/etc/klamm/server.properties"]
    for name in conffiles:
        newcomer.run(f"klamm configs check root{name}")


@pytest.mark.full
def test_the_deb_depends_on_every_library_that_the_program_loads(deb):
    sources = [*ROOT.glob("src/**/*.c"), *ROOT.glob("plugins/**/*.c")]
    loaded = {name for path in sources for name in re.findall(r'dlopen\("(.+?)"', path.read_text())}
    assert "libpq.so.5" in loaded
    depends = re.findall(r"(?:^|, )([^ ,\n]+)", kafka.run("dpkg-deb", "--field", deb, "Depends"))
    files = kafka.run("dpkg-query", "--listfiles", *depends).split()
    assert loaded - set(map(os.path.basename, files)) == set()


@pytest.mark.full
def test_lintian_has_only_the_remarks_that_are_explained(deb):
    done = subprocess.run(["lintian", deb], capture_output=True, text=True)
    assert re.findall(r"^[EW]: .*", done.stdout, re.M) == []
    assert done.returncode == 0, done.stderr


def test_the_units_are_valid_and_hardened(program, tmp_path):
    """systemd looks for a program on a path of its own, so here they name this one."""
    for name in UNITS:
        text = (ROOT / "packaging/systemd" / name).read_text()
        (tmp_path / name).write_text(text.replace("ExecStart=klamm", f"ExecStart={program.klamm}"))
    paths = [tmp_path / name for name in UNITS]
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", *paths], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    kafka.run("systemd-analyze", "security", "--offline=yes", "--threshold=20", *paths)


@pytest.mark.parametrize("is_abstract", [False, True])
def test_a_node_and_a_worker_say_that_they_are_ready_once_they_serve(
    new_node, new_worker, tmp_path, is_abstract
):
    name = f"@klamm-test-{os.getpid()}" if is_abstract else str(tmp_path / "n")
    with contextlib.closing(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)) as systemd:
        systemd.bind(name.replace("@", "\0"))
        systemd.settimeout(PATIENCE_S)
        node = new_node()
        for process in (node, new_worker(node.address)):
            process.launch(env={"NOTIFY_SOCKET": name})
            assert systemd.recv(100) == b"READY=1"
            assert json.loads(process.ready_file.read_text())
