"""Reports are dataclasses. Their fields, in order, are the keys of `--json`."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

# Values of `dataclasses.field(metadata=...)`.
INLINE = {"json": "inline"}  # The keys of this dataclass replace the field's own key.
OMIT_IF_NONE = {"json": "omit_if_none"}


def iterate_json_items(report: Any) -> Iterator[tuple[str, object]]:
    """The keys and values of the dataclass `report`. A field named `from_` has the key `from`."""
    for field in dataclasses.fields(report):
        value = getattr(report, field.name)
        if value is None and field.metadata in (INLINE, OMIT_IF_NONE):
            continue
        if field.metadata == INLINE:
            yield from iterate_json_items(value)
        else:
            yield field.name.removesuffix("_"), value


def group_by[T, K](items: Iterable[T], get_key: Callable[[T], K]) -> dict[K, list[T]]:
    """The groups are in the order of their first items."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(get_key(item), []).append(item)
    return groups
