"""Finding an item from what a person calls it."""

from penchant.data.interactions import Interactions
from penchant.errors import DataError


def find_item(data: Interactions, wanted: object) -> int:
    """The position of the item with this id or title."""
    position = data.items.position(wanted)
    if position < 0 and data.titles is not None and isinstance(wanted, str):
        found = data.titles.index_of(wanted)
        position = -1 if found is None else found
    if position < 0:
        raise DataError(f"The model knows no item {wanted!r}.")
    return position
