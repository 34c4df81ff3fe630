"""Users and items to be scored together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Array, Codes, Longs
from penchant.data.interactions import Interactions


@dataclass(frozen=True)
class Pairs:
    """Positions of users and items, -1 where unknown, and times if the question has them."""

    users: Codes
    items: Codes
    times: Longs | None = None

    @classmethod
    def of(cls, data: Interactions, within: Interactions | None = None) -> Self:
        """The rows of some data, as positions among its own ids or those of other data."""
        users, items = data.user_codes.view(np.int32), data.item_codes.astype(np.int32)
        if within is not None and within.users is not data.users:
            users = within.users.find(data.users.text)[users]
        if within is not None and within.items is not data.items:
            items = within.items.find(data.items.text)[items]
        return cls(users, items, data.times.seconds() if data.times else None)

    @classmethod
    def grid(cls, users: Array, items: Array) -> Self:
        """Each of the users with each of the items."""
        return cls(np.repeat(users.astype(np.int32), len(items)), np.tile(items.astype(np.int32), len(users)))

    def __len__(self) -> int:
        return len(self.users)

    def take(self, chosen: Array | slice) -> Self:
        return type(self)(self.users[chosen], self.items[chosen], None if self.times is None else self.times[chosen])
