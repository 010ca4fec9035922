"""Client quotas, through their two APIs."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.client import Client, succeeded
from harness.codec import Struct

EXACT, DEFAULT, ANY_NAME = range(3)

# By entity type. A name of None is the default.
Entity = Mapping[str, str | None]
Component = tuple[str, int, str | None]


def quota_entry(entity: Entity, **rates: float | None) -> dict[str, Any]:
    """An entry of AlterClientQuotas. A rate of None is removed."""
    return {
        "entity": [{"entity_type": kind, "entity_name": name} for kind, name in entity.items()],
        "ops": [
            {"key": key, "value": rate or 0, "remove": rate is None} for key, rate in rates.items()
        ],
    }


def set_quota(client: Client, entity: Entity, **rates: float | None) -> None:
    """Returns once it is in force."""
    (result,) = client.call("AlterClientQuotas", entries=[quota_entry(entity, **rates)]).entries
    succeeded(result)
    client.settle()


def ask_for_quotas(
    client: Client, components: Sequence[Component], version: int | None = None, *, strict: bool
) -> Struct:
    wanted = [
        {"entity_type": kind, "match_type": how, "match": name} for kind, how, name in components
    ]
    return client.call("DescribeClientQuotas", version, components=wanted, strict=strict)


def key_of(entity: Entity) -> frozenset[tuple[str, str | None]]:
    return frozenset(entity.items())


def describe_quotas(
    client: Client, *components: Component, version: int | None = None, strict: bool = False
) -> dict[frozenset[tuple[str, str | None]], dict[str, float]]:
    """Rates, by the key_of() each entity."""
    return {
        key_of({part.entity_type: part.entity_name for part in entry.entity}): {
            value.key: value.value for value in entry["values"]
        }
        for entry in succeeded(ask_for_quotas(client, components, version, strict=strict)).entries
    }


def clear_quotas(client: Client) -> None:
    entries = [
        quota_entry(dict(entity), **dict.fromkeys(rates))
        for entity, rates in describe_quotas(client).items()
    ]
    for result in client.call("AlterClientQuotas", entries=entries).entries:
        succeeded(result)
    client.settle()
