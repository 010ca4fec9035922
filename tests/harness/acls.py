"""ACLs, and filters of them, for the three APIs."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any

from harness.client import Client, succeeded
from harness.codec import Struct
from harness.node import QUICK_SETTINGS, Node, Program, Settings
from harness.security import AUTHORIZER, USERS, Security

CLUSTER_NAME = "kafka-cluster"
SASL = "SASL_PLAINTEXT"

ANY = 1  # In a filter, for each of the four enums.
MATCH, LITERAL, PREFIXED = 2, 3, 4
DENY, ALLOW = 2, 3


class Kind(IntEnum):
    TOPIC = 2
    GROUP = 3
    CLUSTER = 4
    TRANSACTIONAL_ID = 5
    DELEGATION_TOKEN = 6
    USER = 7


class Op(IntEnum):
    ALL = 2
    READ = 3
    WRITE = 4
    CREATE = 5
    DELETE = 6
    ALTER = 7
    DESCRIBE = 8
    CLUSTER_ACTION = 9
    DESCRIBE_CONFIGS = 10
    ALTER_CONFIGS = 11
    IDEMPOTENT_WRITE = 12
    CREATE_TOKENS = 13
    DESCRIBE_TOKENS = 14
    TWO_PHASE_COMMIT = 15


@dataclasses.dataclass(frozen=True)
class Acl:
    """With its defaults, the filter that matches all."""

    principal: str | None = None
    operation: int = ANY
    kind: int = ANY
    name: str | None = None
    pattern: int = ANY
    host: str | None = None
    permission: int = ANY

    def but(self, **changes: Any) -> "Acl":
        return dataclasses.replace(self, **changes)

    def as_creation(self) -> dict[str, Any]:
        return {
            "resource_type": self.kind,
            "resource_name": self.name,
            "resource_pattern_type": self.pattern,
            "principal": self.principal,
            "host": self.host,
            "operation": self.operation,
            "permission_type": self.permission,
        }

    def as_filter(self) -> dict[str, Any]:
        return {
            "resource_type_filter": self.kind,
            "resource_name_filter": self.name,
            "pattern_type_filter": self.pattern,
            "principal_filter": self.principal,
            "host_filter": self.host,
            "operation": self.operation,
            "permission_type": self.permission,
        }


def allow(user: str, operation: int, kind: int, name: str = CLUSTER_NAME, **changes: Any) -> Acl:
    return Acl(f"User:{user}", operation, kind, name, LITERAL, "*", ALLOW).but(**changes)


def deny(user: str, operation: int, kind: int, name: str = CLUSTER_NAME, **changes: Any) -> Acl:
    return allow(user, operation, kind, name, permission=DENY, **changes)


def acl_of(resource: Struct, entry: Struct) -> Acl:
    return Acl(
        entry.principal,
        entry.operation,
        resource.resource_type,
        resource.resource_name,
        resource.pattern_type,
        entry.host,
        entry.permission_type,
    )


def operations_in(bits: int) -> set[Op]:
    return {Op(number) for number in range(32) if bits >> number & 1}


def create_acls(client: Client, acls: Sequence[Acl], version: int | None = None) -> list[int]:
    """The code for each."""
    reply = client.call("CreateAcls", version, creations=[acl.as_creation() for acl in acls])
    return [result.error_code for result in reply.results]


def describe_acls(client: Client, wanted: Acl, version: int | None = None) -> set[Acl]:
    reply = succeeded(client.call("DescribeAcls", version, **wanted.as_filter()))
    return {acl_of(resource, entry) for resource in reply.resources for entry in resource.acls}


def delete_acls(client: Client, *filters: Acl, version: int | None = None) -> list[set[Acl]]:
    """What each filter matched."""
    reply = client.call("DeleteAcls", version, filters=[each.as_filter() for each in filters])
    return [
        {acl_of(succeeded(match), match) for match in succeeded(result).matching_acls}
        for result in reply.filter_results
    ]


def grant(admin: Client, *acls: Acl) -> None:
    """Returns once they are in force on that client's broker."""
    assert create_acls(admin, acls) == [0] * len(acls)
    admin.settle()


def revoke(admin: Client, *filters: Acl) -> None:
    delete_acls(admin, *filters)
    admin.settle()


@contextlib.contextmanager
def guarded_node(
    program: Program,
    folder: Path,
    security: Security,
    users: Sequence[str] = USERS,
    settings: Settings | None = None,
) -> Iterator[Node]:
    """A running node that has the authorizer, and lets those users in by SASL."""
    with Node(program, folder, {**QUICK_SETTINGS, **AUTHORIZER, **(settings or {})}) as node:
        yield security.secure(node, SASL, users=users).start()
