"""SCRAM's conversation, and the APIs that keep its credentials."""

import base64

import pytest

from harness import kafka
from harness.client import BROKER, succeeded, unique_name
from harness.errors import Code
from harness.node import FIRST_USERS
from harness.sasl import SCRAM_256, SCRAM_512, SCRAM_TYPES, Scram, salted_password, scram_upsertion
from harness.security import Login, gets_in, refusal_of, write_properties
from harness.wait import wait_for_value

SALT = b"0123456789abcdef"


@pytest.fixture(scope="module")
def prepare(security):
    def secure(node):
        security.secure(node, mechanisms=[SCRAM_256, SCRAM_512])
        node.settings["connection.failed.authentication.delay.ms"] = 0
        salt, salted = (
            base64.b64encode(each).decode()
            for each in (SALT, salted_password(SCRAM_512, "hashed-secret", SALT, 8192))
        )
        node.settings[FIRST_USERS] += (
            f';{SCRAM_512}=[name="hashed",iterations=8192,salt="{salt}",saltedpassword="{salted}"]'
        )

    return secure


@pytest.fixture
def admin(secured):
    return secured.client()


@pytest.fixture
def user():
    return unique_name("user")


def scram(user, password, mechanism=SCRAM_256):
    return Login(None, None, mechanism, user, password)


def alter(client, upsertions=(), deletions=()):
    """Each user's error code, once the broker knows the outcome."""
    gone = [{"name": name, "mechanism": SCRAM_TYPES.get(kind, kind)} for name, kind in deletions]
    reply = client.call("AlterUserScramCredentials", upsertions=list(upsertions), deletions=gone)
    client.settle()
    return {result.user: result.error_code for result in reply.results}


def describe(client, *users):
    """Each user's error code, or iterations by mechanism."""
    wanted = [{"name": name} for name in users] or None
    results = succeeded(client.call("DescribeUserScramCredentials", users=wanted)).results
    return {
        result.user: result.error_code
        or {info.mechanism: info.iterations for info in result.credential_infos}
        for result in results
    }


def begin(node, mechanism=SCRAM_256):
    """A function that sends one message of a new conversation, and returns the reply."""
    client = node.client(address=node.address)
    succeeded(client.call("SaslHandshake", mechanism=mechanism))
    return lambda message: client.call("SaslAuthenticate", auth_bytes=message)


# The conversation


@pytest.mark.parametrize("mechanism", SCRAM_TYPES)
def test_the_first_users_log_in_and_the_broker_proves_itself(secured, mechanism):
    assert gets_in(secured.address, scram("alice", "alice-secret", mechanism))


def test_a_first_user_may_be_given_without_its_password(secured, admin):
    assert gets_in(secured.address, scram("hashed", "hashed-secret", SCRAM_512))
    assert describe(admin, "hashed") == {"hashed": {2: 8192}}


@pytest.mark.klamm_only("the setting is Klamm's")
def test_the_first_users_passwords_are_in_no_reply_log_or_file(secured, admin):
    assert "alice-secret" not in str(admin.configs(BROKER, "1")) + secured.log()
    files = [path for path in secured.log_dirs[0].glob("__klamm_metadata/*") if path.is_file()]
    assert files
    assert not any(b"alice-secret" in path.read_bytes() for path in files)


def test_a_wrong_password_and_an_unknown_user_get_the_same_error(secured):
    wrong = refusal_of(secured.address, scram("alice", "wrong"))
    assert wrong.error_code == Code.SASL_AUTHENTICATION_FAILED
    assert wrong.error_message.startswith("Authentication failed")
    assert refusal_of(secured.address, scram("nobody", "wrong")) == wrong
    assert refusal_of(secured.address, scram("hashed", "hashed-secret")) == wrong


def test_a_recorded_conversation_cannot_be_played_again(secured):
    conversation, send = Scram(SCRAM_256, "alice", "alice-secret"), begin(secured)
    final = conversation.final(send(conversation.first()).auth_bytes)
    succeeded(send(final))
    send = begin(secured)
    succeeded(send(conversation.first()))
    assert send(final).error_code == Code.SASL_AUTHENTICATION_FAILED


@pytest.mark.parametrize("fault", ["nonce", "no proof", "short proof", "not base64", "first again"])
def test_a_faulty_final_message_is_refused(secured, fault):
    conversation, send = Scram(SCRAM_256, "alice", "alice-secret"), begin(secured)
    challenge = send(conversation.first()).auth_bytes
    start = conversation.final(challenge).partition(b",p=")[0]
    message = {
        "nonce": conversation.final(challenge, conversation.nonce),
        "no proof": start + b",p=",
        "short proof": start + b",p=AAAA",
        "not base64": start + b",p=" + b"!" * 44,
        "first again": conversation.first(),
    }[fault]
    if secured.is_klamm or not fault.endswith("proof"):
        assert send(message).error_code == Code.SASL_AUTHENTICATION_FAILED
    else:
        with pytest.raises(ConnectionError):  # Kafka hangs up on a proof of the wrong length.
            send(message)


@pytest.mark.parametrize(
    "message",
    [
        b"",
        b"n,,n=alice",
        b"n,,r=abc,n=alice",
        b"n,,n=al=ice,r=abc",
        b"p=tls-unique,,n=alice,r=abc",
        b"n,a=admin,n=alice,r=abc",
        b"n,,n=alice,r=abc,tokenauth=true",
    ],
)
def test_a_faulty_first_message_is_refused(secured, message):
    assert begin(secured)(message).error_code == Code.SASL_AUTHENTICATION_FAILED


@pytest.mark.parametrize(("name", "password"), [("a,b=c", "p,=w"), ("a b@c", "päss wörd")])
def test_names_are_escaped_and_passwords_are_utf_8(secured, admin, name, password):
    assert alter(admin, [scram_upsertion(name, password)]) == {name: Code.NONE}
    assert gets_in(secured.address, scram(name, password))


# Credentials


def test_a_credentials_life(secured, admin, user):
    both = [scram_upsertion(user, "one"), scram_upsertion(user, "two", SCRAM_512, 16384)]
    for upsertion in both:
        assert alter(admin, [upsertion]) == {user: Code.NONE}
    assert describe(admin, user) == {user: {1: 4096, 2: 16384}}
    assert describe(admin).keys() >= {"admin", "alice", user}
    session = secured.client(scram(user, "one"))

    alter(admin, [scram_upsertion(user, "three")])
    assert not gets_in(secured.address, scram(user, "one"))
    assert gets_in(secured.address, scram(user, "three"))

    assert alter(admin, deletions=[(user, SCRAM_256)]) == {user: Code.NONE}
    assert not gets_in(secured.address, scram(user, "three"))
    assert gets_in(secured.address, scram(user, "two", SCRAM_512))
    assert session.call("Metadata", topics=[]).brokers

    alter(admin, deletions=[(user, SCRAM_512)])
    assert describe(admin, user) == {user: Code.RESOURCE_NOT_FOUND}
    assert user not in describe(admin)


def test_describing_none_is_describing_all(admin):
    reply = admin.call("DescribeUserScramCredentials", users=[])
    assert {result.user for result in reply.results} == describe(admin).keys()


def test_each_user_is_described_or_refused_alone(admin, user):
    assert describe(admin, "alice", user, "bob", "bob") == {
        "alice": {1: 4096, 2: 4096},
        user: Code.RESOURCE_NOT_FOUND,
        "bob": Code.DUPLICATE_RESOURCE,
    }


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"iterations": 4095}, Code.UNACCEPTABLE_CREDENTIAL),
        ({"iterations": 16385}, Code.UNACCEPTABLE_CREDENTIAL),
        ({"name": ""}, Code.UNACCEPTABLE_CREDENTIAL),
        ({"mechanism": 0}, Code.UNSUPPORTED_SASL_MECHANISM),
        ({"mechanism": 3}, Code.UNSUPPORTED_SASL_MECHANISM),
    ],
    ids=str,
)
def test_a_bad_credential_does_not_stop_another_users(admin, user, change, code):
    bad = scram_upsertion(unique_name("bad"), "pw") | change
    assert alter(admin, [bad, scram_upsertion(user, "pw")]) == {bad["name"]: code, user: Code.NONE}
    assert describe(admin).keys() & {user, bad["name"]} == {user}


def test_what_is_not_there_cannot_be_deleted(admin, user):
    assert alter(admin, deletions=[(user, SCRAM_256), ("hashed", SCRAM_256), ("bob", 7)]) == {
        user: Code.RESOURCE_NOT_FOUND,
        "hashed": Code.RESOURCE_NOT_FOUND,
        "bob": Code.UNSUPPORTED_SASL_MECHANISM,
    }


def test_one_credential_cannot_be_changed_twice_in_a_request(admin, user):
    first, second = scram_upsertion(user, "one"), scram_upsertion(user, "two")
    assert alter(admin, [first, second]) == {user: Code.DUPLICATE_RESOURCE}
    assert describe(admin, user) == {user: Code.RESOURCE_NOT_FOUND}
    alter(admin, [first])
    assert alter(admin, [second], [(user, SCRAM_256)]) == {user: Code.DUPLICATE_RESOURCE}
    assert describe(admin, user) == {user: {1: 4096}}


@pytest.mark.full
def test_kafkas_configs_tool(secured, user, tmp_path):
    path = write_properties(tmp_path / "client.properties", secured.login.properties())

    def configs(*words):
        target = ("--bootstrap-server", secured.address, "--command-config", path)
        return kafka.tool("configs", *target, "--user", user, *words)

    login = scram(user, "pw", SCRAM_512)
    configs("--alter", "--add-config", f"{SCRAM_512}=[iterations=8192,password=pw]")
    wait_for_value(lambda: gets_in(secured.address, login), True)
    assert f"{SCRAM_512}=iterations=8192" in configs("--describe")
    configs("--alter", "--delete-config", SCRAM_512)
    wait_for_value(lambda: gets_in(secured.address, login), False)


def test_credentials_outlive_a_crash_and_first_users_do_not_come_back(secured, admin, user):
    alter(admin, [scram_upsertion(user, "pw"), scram_upsertion("bob", "changed")])
    alter(admin, deletions=[("bob", SCRAM_512)])
    secured.restart("kill")
    assert gets_in(secured.address, scram(user, "pw"))
    assert gets_in(secured.address, scram("bob", "changed"))
    assert not gets_in(secured.address, scram("bob", "bob-secret"))
    assert not gets_in(secured.address, scram("bob", "bob-secret", SCRAM_512))
