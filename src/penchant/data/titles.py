"""Finding an item from what a person calls it."""

import re
from collections import defaultdict
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from penchant.data.ids import id_text
from penchant.data.interactions import Interactions
from penchant.data.merging import with_items
from penchant.data.readers.names import find_column
from penchant.data.readers.parts import shortened
from penchant.data.spellings import LONGEST_TITLE, Likeness, keys_of, names_a_sequel, without_year, words_of
from penchant.errors import DataError
from penchant.reporting import notice

IMDB_ID = re.compile(r"tt(\d{5,10})")
_BARE_YEAR = re.compile(r"(.*[^\s,])[\s,]+((?:18|19|20)\d\d)")
_MOST_COMPARED = 200

_indexes: WeakKeyDictionary[Interactions, Titles] = WeakKeyDictionary()


def find_item(data: Interactions, wanted: object, *, listed: bool = False) -> int:
    """The position of the item with this id or title. `listed` admits those that only `with_catalogue(data)` has."""
    position = data.items.position(wanted)
    if position >= 0 and (data.titles is None or not isinstance(wanted, str)):
        return position
    titles, text = titles_of(data), id_text(wanted).strip()
    if position >= 0 or (position := titles.ids.position(text)) >= 0:
        if namesakes := titles.namesakes(text, position):
            notice(
                f"{text} is both an id and a title. It was taken as the id of {titles.name(position)}. "
                f"For the title, give {titles.choices(namesakes)}."
            )
    elif len(found := titles.match(text) if isinstance(wanted, str) else []) == 1:
        position = found[0]
    elif found:
        raise DataError(f"Several items are called {shortened(text)}. Choose {titles.choices(found)}.")
    else:
        near = titles.near(text) if isinstance(wanted, str) else []
        advice = f" Did you mean {titles.choices(near)}?" if near else ""
        raise DataError(f"The model knows no item {shortened(text)}.{advice}")
    if position >= len(data.items) and not listed:
        raise DataError(f"Nobody has rated or chosen {titles.name(position)}, so the model knows nothing of it.")
    return position


def match_item(data: Interactions, wanted: object) -> int:
    """`find_item` without its notices and suggestions, and so always quick. A bare number is only an id. Else -1."""
    position = data.items.position(wanted)
    if position >= 0 or not isinstance(wanted, str) or wanted.isdigit():
        return position
    found = titles_of(data).match(wanted)
    return found[0] if len(found) == 1 and found[0] < len(data.items) else -1


def search_titles(data: Interactions, text: str, n: int = 10) -> list[int]:
    """The positions of rated items whose titles hold every word typed, for a search box."""
    return titles_of(data).search(text, n)


def with_catalogue(data: Interactions) -> Interactions:
    """The data, whose items are followed by those that only its catalogue has."""
    return data if data.catalogue is None else with_items(data, data.catalogue.ids)


def titles_of(data: Interactions) -> Titles:
    if data not in _indexes:
        _indexes[data] = Titles(with_catalogue(data))
    return _indexes[data]


class Titles:
    """Items by what they are called. Each way to look them up is built when it is first needed."""

    def __init__(self, data: Interactions) -> None:
        self.ids, self._counts, self._details = data.items, data.item_counts, data.item_details
        ids_are_titles = data.items.text.str.contains(r"\pL.* | .*\pL").sum() > len(data.items) / 5
        self._titles = data.items.text if data.titles is None and ids_are_titles else data.titles

    def match(self, name: str, year: int | None = None) -> list[int]:
        """The item with this title, no more than a year away; or several that fit equally well; or none."""
        if (linked := self.by_imdb_id(name, year)) >= 0:
            return [linked]
        if year is None and len(same := self._as_written.get(name, [])) == 1:
            return same
        title, own_year = without_year(name)
        found = self._match(title, year or own_year)
        if not found and not (year or own_year) and (dated := _BARE_YEAR.fullmatch(title)):
            found = self._match(dated[1], int(dated[2]))
        return found

    def by_imdb_id(self, const: str, year: int | None = None) -> int:
        """The item that `tt0133093` stands for, by the catalogue's `imdbId` or by its own id, or -1."""
        if not (found := IMDB_ID.fullmatch(const)):
            return -1
        position = self._by_imdb_id.get(int(found[1]), self.ids.position(const))
        if position < 0 and (position := self.ids.position(found[1])) >= 0 and self._years_apart(position, year) > 1:
            return -1
        return position

    def namesakes(self, text: str, position: int) -> list[int]:
        """The other items whose title, less its year, is just this."""
        return [other for other in self._by_bare_title.get(text, []) if other != position]

    def near(self, name: str, n: int = 3) -> list[int]:
        """Items that someone who typed this may have meant: of another year, with more words, or spelt otherwise."""
        title, _ = without_year(name)
        words = words_of(title)
        if self._titles is None or not any(map(str.isalpha, words)):
            return self._match(title, None)[:n]
        if found := [*self._match(title, None), *self.search(title, n)]:
            return list(dict.fromkeys(found))[:n]
        import difflib

        typed = " ".join(["", *words, ""])
        pieces = list({typed[first : first + 3] for first in range(len(typed) - 2)})
        shared = pl.col("name").str.extract_many(pieces, overlapping=True).list.n_unique()
        likely = self._spoken.sort(shared, descending=True, maintain_order=True)["at"].head(_MOST_COMPARED)
        keys = {key: at for at in reversed(likely.to_list()) for key in keys_of(without_year(self._names[at] or "")[0])}
        close = difflib.get_close_matches("".join(words), keys, 2 * n, cutoff=0.75)
        return list(dict.fromkeys(keys[key] for key in close))[:n]

    def search(self, typed: str, n: int) -> list[int]:
        """The id, then titles whose words start as typed, then those that merely hold them, the most chosen first."""
        words, name, table = words_of(typed), pl.col("name"), self._spoken
        if words:
            table = table.filter(name.str.contains(word, literal=True) for word in words)
            starts = pl.all_horizontal(name.str.contains(f" {word}", literal=True) for word in words)
            table = table.sort(starts, descending=True, maintain_order=True)
        elif typed.strip():
            table = table.clear()
        found: list[int] = table["at"].head(n).to_list()
        by_id = self.ids.position(typed.strip())
        return found if by_id < 0 or not self._counts[by_id] else [by_id, *(at for at in found if at != by_id)][:n]

    def name(self, position: int) -> str:
        """An item as a message shows it."""
        title = self._titles[position] if self._titles is not None else None
        if title and self._years[position] and without_year(title)[1] is None:
            title = f"{title} ({self._years[position]})"
        return repr((title or self.ids.text[position])[:LONGEST_TITLE])

    def choices(self, positions: list[int]) -> str:
        return " or ".join(f"{self.name(at)} (id {self.ids.text[at]})" for at in positions[:5])

    def _match(self, title: str, year: int | None) -> list[int]:
        merits: dict[int, tuple[int, ...]] = {}
        for key, own in keys_of(title).items():
            for position, theirs in self._by_key.get(key, ()):
                apart, likeness = self._years_apart(position, year), max(own, theirs)
                is_dated = bool(year and self._years[position])
                # The less alike two titles are, the more their years must vouch for them.
                if likeness == Likeness.PART:
                    fits = is_dated and not apart and own != theirs and (own < theirs or not names_a_sequel(title))
                else:
                    fits = apart <= (likeness < Likeness.LOOSE)
                if fits:
                    unrated = not year and not self._counts[position]
                    # With no year to go by, `Seven` is as likely `Seven (Se7en)` as any other `Seven`.
                    merit = (unrated, max(likeness, Likeness.OTHER), apart, not is_dated, likeness if year else own)
                    merits[position] = min(merit, merits.get(position, merit))
        least = min(merits.values(), default=None)
        best = sorted((at for at in merits if merits[at] == least), key=lambda at: (-self._counts[at], at))
        is_listed_twice = len({self.name(at).casefold() for at in best}) == 1 and self._years[best[0]]
        return best[:1] if is_listed_twice else best

    def _years_apart(self, position: int, year: int | None) -> int:
        theirs = self._years[position]
        return abs(year - theirs) if year and theirs else 0

    @cached_property
    def _names(self) -> list[str | None]:
        return [None] * len(self.ids) if self._titles is None else self._titles.to_list()

    @cached_property
    def _years(self) -> list[int | None]:
        stated = self._details["year"].to_list() if "year" in self._details.columns else [None] * len(self.ids)
        return [year or without_year(name or "")[1] for year, name in zip(stated, self._names, strict=True)]

    @cached_property
    def _as_written(self) -> dict[str | None, list[int]]:
        return _positions(self._names)

    @cached_property
    def _by_bare_title(self) -> dict[str | None, list[int]]:
        return {} if self._titles is None else _positions(self._titles.str.replace(r"\s*\(\d{4}\)\s*$", "").to_list())

    @cached_property
    def _by_key(self) -> dict[str, list[tuple[int, Likeness]]]:
        found = defaultdict(list)
        for position, name in enumerate(self._names):
            for key, likeness in keys_of(without_year(name)[0]).items() if name else ():
                found[key].append((position, likeness))
        return found

    @cached_property
    def _by_imdb_id(self) -> dict[int, int]:
        if (column := find_column(self._details.columns, ("imdbid", "imdb", "const", "tconst"))) is None:
            return {}
        numbers = self._details[column].cast(pl.String).str.extract(r"(\d+)").cast(pl.Int64, strict=False)
        return {number: position for position, number in enumerate(numbers) if number is not None}

    @cached_property
    def _spoken(self) -> pl.DataFrame:
        """The rated items' words, the most chosen first. One without a title goes by its id."""
        order = np.argsort(-self._counts, kind="stable")[: np.count_nonzero(self._counts)]
        names = (self.ids.text if self._titles is None else self._titles.fill_null(self.ids.text)).gather(order)
        spoken = pl.Series([" ".join(["", *words_of(name)]) for name in names], dtype=pl.String)
        return pl.DataFrame({"at": order, "name": spoken})


def _positions(names: list[str | None]) -> dict[str | None, list[int]]:
    found = defaultdict(list)
    for position, name in enumerate(names):
        found[name].append(position)
    return found
