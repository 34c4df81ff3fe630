"""An experiment's arms and shares, and the arm that each user falls in."""

import hashlib
import math
import re
from dataclasses import dataclass
from typing import Self

from penchant.errors import SettingError, did_you_mean

CONTROL = "control"
HOLDOUT = "holdout"
_DEFAULT_NAME = "first"
_NAME = re.compile(r"\w[\w.-]{0,63}")


@dataclass(frozen=True)
class Design:
    name: str
    shares: dict[str, float]

    @classmethod
    def of(cls, name: str | None, others: list[str], holdout: float, fixed: dict[str, float]) -> Self:
        """The served model is the control. Arms whose share is not fixed divide the rest equally."""
        for word in (name or _DEFAULT_NAME, *others):
            if not _NAME.fullmatch(word):
                raise SettingError(f"{word!r} cannot name an experiment or an arm. Use letters, digits and hyphens.")
        if reserved := {CONTROL, HOLDOUT}.intersection(others):
            raise SettingError(f"The name {min(reserved)!r} is taken. Call the arm something else, such as new.")
        fixed = fixed | ({HOLDOUT: holdout} if holdout else {})
        arms = [CONTROL, *others, *([HOLDOUT] if HOLDOUT in fixed else [])]
        if len(arms) < 2:
            raise SettingError("An experiment needs a second arm. Add --holdout 0.1, or --arm NAME=MODEL.")
        return cls(name or _DEFAULT_NAME, completed_shares(arms, fixed))

    def arm_of(self, user: str) -> str:
        """The same on every machine and every day, and unrelated from one experiment to the next."""
        hashed = hashlib.sha256(f"{self.name}:{user}".encode()).digest()
        place = int.from_bytes(hashed[:8], "big") / 2**64
        for arm, share in sorted(self.shares.items()):
            place -= share
            if place < 0:
                return arm
        return max(self.shares)


def completed_shares(arms: list[str], fixed: dict[str, float]) -> dict[str, float]:
    """A share for each arm, adding up to 1."""
    for arm in fixed.keys() - set(arms):
        raise SettingError(f"There is no arm {arm!r} to give a share. {did_you_mean(arm, arms)}")
    free, left = len(arms) - len(fixed), 1 - sum(fixed.values())
    if not all(share > 0 for share in fixed.values()) or not (
        left > 1e-9 if free else math.isclose(left, 0, abs_tol=0.011)
    ):
        raise SettingError("Every arm needs a share above 0, and the shares must add up to 1.")
    total = 1 if free else 1 - left
    return {arm: round(fixed[arm] / total if arm in fixed else left / free, 9) for arm in arms}
