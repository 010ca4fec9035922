"""A folder of src/ includes only `base`, itself and what its row allows; a pure one does no I/O."""

import re
import subprocess

import pytest

from harness.kafka import ROOT

CLIENT = {"os", "protocol", "config", "net"}
STATE_MACHINE = {"protocol", "config", "metadata"}
MACHINES = {"controller", "replica", "group", "txn", "access"}
BELOW_SERVER = CLIENT | MACHINES | {"log", "metadata", "store", "placement", "plugin"}
MAY_INCLUDE = {
    "base": set(),
    "os": set(),
    "protocol": set(),
    "config": set(),
    "net": {"os", "protocol", "config"},
    "log": {"os", "protocol", "config"},
    "metadata": {"protocol", "config"},
    "store": {"os", "protocol", "config", "net"},
    "placement": set(),
    "plugin": {"os", "protocol", "config", "placement", "klamm"},
    "controller": STATE_MACHINE | {"placement"},
    "replica": STATE_MACHINE,
    "group": STATE_MACHINE,
    "txn": STATE_MACHINE,
    "access": STATE_MACHINE,
    "client": CLIENT,
    "admin": CLIENT | {"client", "klamm"},
    "tier": CLIENT | {"log", "client", "admin", "klamm"},
    "server": BELOW_SERVER | {"client", "admin", "tier"},
    "api": BELOW_SERVER | {"client", "admin", "tier", "server"},
    "survey": CLIENT | {"client", "admin", "klamm", "placement"},
    "connect": CLIENT | {"client", "admin", "klamm"},
    "console": CLIENT | {"client", "admin", "klamm", "placement", "survey", "connect"},
    "cli": BELOW_SERVER
    | {"client", "admin", "klamm", "tier", "server", "api", "connect", "survey", "console"},
}
PURE = ["protocol", "config", "metadata", "placement", *sorted(MACHINES)]
IMPURE_CALL = re.compile(
    r"(__)?(open|fopen|read|write|pread|pwritev?|fsync|fdatasync|stat|socket|send|recv|getenv|time"
    r"|clock_gettime|gettimeofday|rand|random|getrandom|sleep|usleep|nanosleep|gethostname)"
    r"(64)?(_chk|_2)?|pthread_\w+|uv_\w+"
)


def included_layers(text):
    """Generated codecs count as `protocol`, and the public headers as `klamm`."""
    folders = re.findall(r'^\s*#\s*include\s+"([^"/]*)/?[^"]*"', text, re.MULTILINE)
    folders += re.findall(r"^\s*#\s*include\s+<(klamm)/", text, re.MULTILINE)
    return {"protocol" if folder == "schema" else folder for folder in folders}


def test_the_scanner_sees_every_form_of_include():
    text = '#include "os/a.h"\n # include "schema/b.h"\n#include <klamm/c.h>\n#include "../d.h"'
    assert included_layers(text + "\n#include <stdio.h>") == {"os", "protocol", "klamm", ".."}


def test_every_folder_has_a_row():
    assert {path.name for path in (ROOT / "src").iterdir()} == set(MAY_INCLUDE)


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_a_layer_includes_only_what_it_may(layer):
    allowed = MAY_INCLUDE[layer] | {"base", layer}
    files = [path for path in (ROOT / "src" / layer).rglob("*") if path.is_file()]
    assert files
    extra = {path.name: included_layers(path.read_text()) - allowed for path in files}
    assert {name: layers for name, layers in extra.items() if layers} == {}


def test_only_commands_that_work_on_a_nodes_own_files_reach_into_the_broker():
    outside = MAY_INCLUDE["admin"] | {"base", "admin", "cli", "placement", "plugin", "connect"}
    outside |= {"survey", "console"}
    outside.add("tier")  # For the settings of its clients.
    reach = {
        path.name: included_layers(path.read_text()) - outside
        for path in (ROOT / "src/cli").iterdir()
    }
    assert reach.pop("cluster_backup.c") == {"store"}  # For the format of its file.
    assert [reach.pop(name) for name in ("log.c", "log_dump.c", "log_verify.c")] == [{"log"}] * 3
    assert {name for name, layers in reach.items() if layers} == {
        "serve.c",
        "configs_check.c",
        "cluster_restore.c",
    }


def test_the_console_takes_from_connect_only_how_its_state_is_stored():
    text = "".join(path.read_text() for path in (ROOT / "src/console").rglob("*.[ch]"))
    used = set(re.findall(r'#include "connect/(store(?=/)|[^"]+)', text))
    assert used == {"store", "herder/protocol_name.h"}


def impure_calls(layer):
    objects = list((ROOT / "build/release/CMakeFiles/klamm_core.dir/src" / layer).rglob("*.o"))
    assert objects, "run scripts/build first"
    command = ["nm", "--undefined-only", "--format=just-symbols", *objects]
    symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return {symbol for symbol in symbols if IMPURE_CALL.fullmatch(symbol)}


@pytest.mark.parametrize("layer", PURE)
def test_a_pure_layer_calls_no_io_clock_thread_or_randomness(layer):
    assert impure_calls(layer) == set()


def test_the_purity_check_sees_such_calls():
    assert {"clock_gettime", "pthread_create", "getrandom", "fdatasync"} <= impure_calls("os")
