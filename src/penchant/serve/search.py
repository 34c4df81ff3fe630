"""Finding items as someone types part of a title."""

import numpy as np
import polars as pl

from penchant.data.interactions import Interactions


class TitleSearch:
    """Every word typed must occur, whatever its case, accents and order. An item without a title goes by its id."""

    def __init__(self, data: Interactions) -> None:
        self._ids = data.items
        names = data.items.text if data.titles is None else data.titles.fill_null(data.items.text)
        by_popularity = np.argsort(-data.item_counts, kind="stable")[: np.count_nonzero(data.item_counts)]
        self._known = data.item_counts > 0
        self._table = pl.DataFrame({"at": by_popularity, "name": " " + _plain(names.gather(by_popularity))})

    def matches(self, typed: str, n: int) -> list[int]:
        """Positions: titles whose words start as typed, then those that merely hold them, the most chosen first."""
        words, name = _plain(pl.Series([typed])).item().split(), pl.col("name")
        table = self._table
        if words:
            table = table.filter(name.str.contains(word, literal=True) for word in words)
            starts = pl.all_horizontal(name.str.contains(f" {word}", literal=True) for word in words)
            table = table.sort(starts, descending=True, maintain_order=True)
        elif typed.strip():
            table = table.clear()
        found: list[int] = table["at"].head(n).to_list()
        by_id = self._ids.position(typed.strip())
        return found if by_id < 0 or not self._known[by_id] else [by_id, *(at for at in found if at != by_id)][:n]


def _plain(names: pl.Series) -> pl.Series:
    unaccented = names.str.normalize("NFKD").str.replace_all(r"[\p{Mn}'\u{2019}]", "")
    return unaccented.str.to_lowercase().str.replace_all(r"[^\w]+", " ")
