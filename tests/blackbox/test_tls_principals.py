"""Who a client is, by its certificate. Each test sees that by being a super user, or not."""

import pytest

from harness.client import BROKER
from harness.errors import Code
from harness.security import AUTHORIZER, SUPER_USERS, Login, address_of

SERVICES = "RULE:^CN=(.*?),OU=Services.*$/$1/"
RULES = (
    f"{SERVICES},"
    " RULE:^CN=(.*?),OU=(.*?),O=Shop$/$1@$2/L,"
    "RULE:^.*[Cc][Nn]=([a-zA-Z0-9.]*),O=Loud$/$1/U, DEFAULT"
)
PRINCIPALS = (
    "User:CN=whole,OU=Unit,O=Firm,L=Town,ST=Shire,C=DE",
    "User:CN=Smith\\\\, John,O=Firm",
    "User:UID=jo,DC=example,DC=test",
    "User:1.2.840.113549.1.9.1=#1606614062622e63,CN=mail",
    "User:Billing",
    "User:till@floor",
    "User:SHOUT",
)


@pytest.fixture(scope="module")
def prepare(security):
    def add_listeners(node):
        node.settings |= AUTHORIZER | {"super.users": ";".join([SUPER_USERS, *PRINCIPALS])}
        security.secure(node, "SSL")
        security.add_listener(node, "MAPPED", "SSL", {"ssl.principal.mapping.rules": RULES})
        security.add_listener(node, "STRICT", "SSL", {"ssl.principal.mapping.rules": SERVICES})
        security.add_listener(node, "NONE", "SSL", {"ssl.client.auth": "none"})
        security.add_listener(node, "REQUESTED", "SSL", {"ssl.client.auth": "requested"})
        security.add_listener(node, "BOTH", "SASL_SSL", {"ssl.client.auth": "required"})

    return add_listeners


def is_super_user(node, listener, login):
    try:
        result = node.client(login, address_of(node, listener)).describe_configs(BROKER, "1")
    except OSError:
        return None
    return {Code.NONE: True, Code.CLUSTER_AUTHORIZATION_FAILED: False}[result.error_code]


@pytest.mark.parametrize(
    ("listener", "subject", "expected"),
    [
        ("CLIENT", "CN=whole,OU=Unit,O=Firm,L=Town,ST=Shire,C=DE", True),
        ("CLIENT", "C=DE,ST=Shire,L=Town,O=Firm,OU=Unit,CN=whole", False),
        ("CLIENT", "CN=Smith\\, John,O=Firm", True),
        ("CLIENT", "UID=jo,DC=example,DC=test", True),
        ("CLIENT", "1.2.840.113549.1.9.1=a@bb.c,CN=mail", True),
        ("CLIENT", "CN=whole\\,OU=Unit,O=Firm,L=Town,ST=Shire,C=DE", False),
        ("CLIENT", "CN=Billing,OU=Services", False),
        ("MAPPED", "CN=Billing,OU=Services,O=Shop", True),
        ("MAPPED", "CN=billing,OU=Services", False),
        ("MAPPED", "CN=Till,OU=FLOOR,O=Shop", True),
        ("MAPPED", "CN=Till,OU=FLOOR,O=Shopping", False),
        ("MAPPED", "CN=shout,O=Loud", True),
        ("MAPPED", "CN=admin", True),
        ("MAPPED", "CN=Billing", False),
        ("STRICT", "CN=Billing,OU=Services", True),
        ("STRICT", "CN=admin", None),
        ("NONE", "CN=admin", False),
        ("REQUESTED", "CN=admin", True),
        ("REQUESTED", None, False),
    ],
)
def test_the_principal_of_a_certificate(secured, security, listener, subject, expected):
    login = Login(security.authority, security.authority.issue(subject) if subject else None)
    assert is_super_user(secured, listener, login) is expected


def test_under_sasl_a_certificate_may_be_required_but_names_nobody(secured, security):
    def login(certificate, user):
        identity = security.authority.issue(certificate) if certificate else None
        return Login(security.authority, identity, "PLAIN", user, f"{user}-secret")

    assert is_super_user(secured, "BOTH", login("CN=alice", "admin")) is True
    assert is_super_user(secured, "BOTH", login("CN=admin", "alice")) is False
    assert is_super_user(secured, "BOTH", login(None, "admin")) is None
