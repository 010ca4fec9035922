"""Where the S3 store gets its keys, and how it renews them. Every service here is a mock."""

import os
import subprocess
import sys

import pytest

from harness.http_proxy import Reply
from harness.kafka import ROOT
from harness.minio import ACCESS_KEY
from harness.mock_aws import MockRoles
from harness.object_store import StoreError
from harness.wait import wait_until

pytestmark = pytest.mark.klamm_only("Kafka has no store of its own")


@pytest.fixture
def roles(mock_s3):
    with MockRoles(mock_s3) as server:
        yield server


@pytest.fixture
def keyless(mock_s3):
    return mock_s3.new_bucket().settings(credentials=False)


@pytest.fixture
def token_file(tmp_path, roles):
    file = tmp_path / "token"
    file.write_text(roles.proof + "\r\n")
    return file


@pytest.fixture(params=["web identity", "container", "instance"])
def role(request, roles, token_file):
    return {
        "web identity": roles.web_identity(token_file),
        "container": roles.container(token_file),
        "instance": roles.instance(),
    }[request.param]


def signer(store, mock_s3):
    store.put("a", b"")
    return mock_s3.signers[-1]


def profile(name, keys):
    return (
        f"[{name}]\naws_access_key_id = {keys.id}\naws_secret_access_key = {keys.secret}\n"
        f"aws_session_token = {keys.token}\n"
    )


def test_no_test_inherits_keys_or_may_ask_an_instance():
    show = "import harness, os; print(sorted(i for i in os.environ.items() if 'AWS_' in i[0]))"
    inherited = {"AWS_PROFILE": "mine", "AWS_EC2_METADATA_DISABLED": "false"}
    shown = subprocess.check_output([sys.executable, "-c", show], cwd=ROOT / "tests", env=inherited)
    assert shown.decode().strip() == str(
        [
            ("AWS_CONFIG_FILE", os.devnull),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_SHARED_CREDENTIALS_FILE", os.devnull),
        ]
    )


@pytest.mark.full
def test_the_first_source_that_is_set_wins(
    new_store, mock_s3, roles, keyless, token_file, tmp_path
):
    in_variables, in_file = mock_s3.issue(), mock_s3.issue()
    (tmp_path / "credentials").write_text(profile("default", in_file))
    env = roles.instance()

    def used():
        roles.requests.clear()
        key_id = signer(new_store(keyless, env), mock_s3)
        return roles.requests[0].path if roles.requests else key_id

    assert used() == "/latest/api/token"
    env |= roles.container(token_file)
    assert used() == "/v1/credentials"
    env |= {"AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials"}
    assert used() == in_file.id
    env |= roles.web_identity(token_file)
    assert used() == "/"
    env |= {
        "AWS_ACCESS_KEY_ID": in_variables.id,
        "AWS_SECRET_ACCESS_KEY": f" {in_variables.secret}\n",
        "AWS_SESSION_TOKEN": in_variables.token,
    }
    assert used() == in_variables.id
    keyless |= mock_s3.new_bucket().settings()
    assert used() == ACCESS_KEY


def test_a_profile_is_found_at_home_and_read_again(new_store, mock_s3, keyless, tmp_path):
    old, new = mock_s3.issue(), mock_s3.issue()
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text("[profile tier]\nregion = eu-north-1\n")
    (tmp_path / ".aws/credentials").write_text(profile("tier", old) + profile("default", new))
    del keyless["rsm.config.storage.s3.region"]
    usual_files = {"AWS_CONFIG_FILE": "", "AWS_SHARED_CREDENTIALS_FILE": ""}
    store = new_store(keyless, {"HOME": tmp_path, "AWS_PROFILE": "tier"} | usual_files)
    assert signer(store, mock_s3) == old.id
    (tmp_path / ".aws/credentials").write_text(profile("tier", new))
    old.expires_at = 0
    assert signer(store, mock_s3) == new.id


def test_a_profile_may_name_a_web_identity(
    new_store, mock_s3, roles, keyless, token_file, tmp_path
):
    config = tmp_path / "config"
    config.write_text(f"[default]\nrole_arn={roles.ARN}\nweb_identity_token_file={token_file}")
    store = new_store(keyless, {"AWS_CONFIG_FILE": config, "AWS_ENDPOINT_URL_STS": roles.url})
    assert signer(store, mock_s3) == roles.issued[0].id


def test_a_role_is_asked_once_for_all_callers_and_not_at_first(new_store, roles, keyless, role):
    store = new_store(keyless, role)
    assert roles.requests == []
    assert store.keys(threads=8) == store.keys() == []
    assert len(roles.issued) == 1


def test_keys_are_renewed_before_they_expire(new_store, mock_s3, roles, keyless, role, token_file):
    roles.life_s = 1
    store = new_store(keyless, role)
    first = signer(store, mock_s3)
    # S3 never refuses them, so only their stated end can bring new ones.
    roles.issued[0].expires_at = float("inf")
    roles.life_s = 3600
    roles.proof = "rotated"
    token_file.write_text(roles.proof)
    wait_until(lambda: signer(store, mock_s3) != first, "new keys")
    assert mock_s3.signers[-1] == roles.issued[-1].id


def test_old_keys_serve_while_new_ones_cannot_be_had(
    new_store, mock_s3, roles, keyless, token_file
):
    store = new_store(keyless, roles.container(token_file))
    first = signer(store, mock_s3)
    roles.fault = Reply(500)
    keys = mock_s3.keys.pop(first)
    with pytest.raises(StoreError, match="does not accept the keys from the container's role"):
        store.keys()
    mock_s3.keys[first] = keys
    assert signer(store, mock_s3) == signer(store, mock_s3) == first
    assert store.log().count("HTTP 500; the earlier keys are used meanwhile") == 1


def test_keys_that_s3_calls_expired_are_renewed_at_once(new_store, mock_s3, roles, keyless, role):
    store = new_store(keyless, role)
    signer(store, mock_s3)
    roles.issued[0].expires_at = 0
    assert signer(store, mock_s3) == roles.issued[1].id
    assert not [word for word in ("s3cr3t", "t0k3n", "pr00f", "s3ss10n") if word in store.log()]


def test_a_roles_refusal_is_explained_without_secrets(new_store, roles, keyless, token_file):
    def failure(env):
        with pytest.raises(
            StoreError, match=r"^KAFKA_STORAGE_ERROR: .*getting keys from"
        ) as raised:
            new_store(keyless, env).keys()
        assert "pr00f" not in str(raised.value)
        return str(raised.value)

    token_file.write_text("a-stale-pr00f-of-identity")
    assert "HTTP 400 InvalidIdentityToken" in failure(roles.web_identity(token_file))
    assert "container's role: asking for keys got HTTP 403" in failure(roles.container(token_file))
    token_file.write_text("pr00f\nx-other: header")
    assert "not one line" in failure(roles.container(token_file))
    token_file.unlink()
    assert str(token_file) in failure(roles.web_identity(token_file))
    roles.fault = Reply(403)
    assert "asking for a session got HTTP 403" in failure(roles.instance())


def test_a_container_may_have_its_token_in_a_variable(new_store, mock_s3, roles, keyless):
    env = roles.container("") | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": roles.proof}
    assert signer(new_store(keyless, env), mock_s3) == roles.issued[0].id
