"""Counts of what reading skipped, merged or netted, and the notices that tell of them."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Longs
from penchant.data.interactions import Interactions
from penchant.data.lines import Lines
from penchant.reporting import counted

_SCATTER = 0x2545F4914F6CDD1D


@dataclass
class Tally:
    no_item: int = 0
    no_user: int = 0
    no_value: int = 0
    no_time: int = 0
    excluded: int = 0
    anonymous: int = 0
    unrated: int = 0
    returns: int = 0
    merged: int = 0
    cancelled: int = 0
    purchases: int = 0
    repeats: int = 0

    def count_merging(self, lines: Lines, data: Interactions) -> None:
        """Add what happened when these lines became these rows."""
        unrated = len(data.unrated.columns) if data.unrated else 0
        merged = int(np.count_nonzero(lines.users >= 0)) - len(data) - unrated
        self.merged += merged
        if data.kind == "implicit":
            purchases, repeats = count_repeats(lines) if merged else (len(data), 0)
            self.cancelled += unrated
            self.purchases += purchases
            self.repeats += repeats

    def notices(self, kind: str) -> list[str]:
        merging = "the latest rating stands" if kind == "ratings" else "their values were added up"
        sentences = (
            (self.no_item, "line", "Skipped {} with no item."),
            (self.no_user, "line", "Skipped {} with no user."),
            (self.no_value, "line", f"Skipped {{}} with a blank {'rating' if kind == 'ratings' else 'count'}."),
            (self.excluded, "line", "Left out {} of excluded items."),
            (self.no_time, "line", "Gave the earliest time to {} that had none."),
            (self.anonymous, "anonymous line", "Kept {} as baskets, which show what is bought together."),
            (self.unrated, "line", "Took {} as seen but not rated."),
            (self.returns, "return", "Netted {} (negative quantities) against the same user's purchases."),
            (self.merged, "line", f"Merged {{}} that repeated a user and item: {merging}."),
            (self.cancelled, "pair", "Took {} of user and item that net to zero or less as seen but not liked."),
        )
        notices = [sentence.format(counted(count, noun)) for count, noun, sentence in sentences if count]
        if self.repeats:
            notices.append(
                f"{self.repeats / self.purchases:.1%} of purchases are repeats of what the same user bought before. "
                "Lists leave those items out, unless you pass --repeats to recommend."
            )
        return notices


def count_repeats(lines: Lines) -> tuple[int, int]:
    """Known users' purchases, and how many of them are repeats. An order or a time counts each item once."""
    is_bought = (lines.values > 0) & (lines.users >= 0)
    pairs = lines.users[is_bought].astype(np.int64) << 32 | lines.items[is_bought]
    purchases, occasions = len(pairs), lines.orders if lines.orders is not None else lines.times
    if occasions is not None:
        # A hash of the two, in which a clash is too rare to move the count.
        purchases = _count_distinct(occasions[is_bought] * _SCATTER + pairs)
    return purchases, purchases - _count_distinct(pairs)


def _count_distinct(keys: Longs) -> int:
    """It sorts them in place."""
    keys.sort()
    return int(np.count_nonzero(keys[1:] != keys[:-1])) + min(len(keys), 1)
