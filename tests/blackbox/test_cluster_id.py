"""cluster.id, which stands in for the id that Kafka's storage tool is given."""

import pytest

from harness.cli import LocalCli

pytestmark = pytest.mark.klamm_only("it is Klamm's setting")


@pytest.mark.full
def test_voters_found_the_cluster_that_is_named_and_a_broker_joins_no_other(new_cluster):
    cluster = new_cluster(combined=3, brokers=1)
    for node in cluster.nodes:
        node.settings["cluster.id"] = "ciWo7IWazngRchmPES6q5A=="
    cluster.start()
    assert {node.ready["cluster_id"] for node in cluster.nodes} == {"ciWo7IWazngRchmPES6q5A=="}

    (broker,) = (node for node in cluster.nodes if not node.is_controller)
    broker.stop()
    broker.wipe()
    broker.settings["cluster.id"] = "another"
    broker.launch()
    assert broker.wait_for_exit() == 1
    assert "cluster.id is another, but" in broker.log()
    assert not (broker.log_dirs[0] / "klamm.properties").exists()


@pytest.mark.parametrize("value", ["../up", "a b", "x" * 101])
def test_an_id_that_could_not_name_a_folder_is_refused(program, value):
    words = ("configs", "check", "/dev/null", f"--override=cluster.id={value}")
    assert "expected up to 100 letters" in LocalCli(program.klamm).error(*words)
