"""From text to counts of terms: words without case or accents, less the commonest, cut to their stems."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from penchant.data.ids import Ids
from penchant.errors import SettingError, did_you_mean
from penchant.records import Record, expect
from penchant.sparse import Sparse

_FUNCTION_WORDS = """
a about above after again against all almost along already also although always am among an and another any anyone
anything are around as at be because been before being below between both but by can cannot could did do does doing
done down during each either else enough etc even ever every few for from further had has have having he hence her
here hers herself him himself his how however i if in into is it its itself just least less many may me might more
most much must my myself neither no nor not now of off often on once one only onto or other others otherwise our ours
ourselves out over own per perhaps quite rather s same several shall she should since so some such t than that the
their theirs them themselves then there thereby therefore these they this those though through throughout thus to
together too toward towards under until up upon us very via was we were what whatever when where whereas whether which
while who whom whose why will with within without would yet you your yours yourself
"""
# Chinese and Japanese put no spaces between words, so each character counts as one.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\p{L}\p{N}\p{M}--\p{Han}\p{Hiragana}\p{Katakana}]{1,60}"
_ASCII_WORD = "[a-z0-9]{1,60}"
_ACCENTS = r"[\u{300}-\u{36f}]"


@dataclass(frozen=True, kw_only=True, eq=False)
class Vocabulary(Record):
    """The terms that a collection holds, the most widespread first."""

    terms: Ids
    words: pl.Series
    """How each term is most often written."""
    language: str
    """Whose stems the terms are, or `none`."""
    fixed: bool = False
    """The terms came with a matrix of counts. They are looked for as they stand, and may be phrases."""

    @classmethod
    def empty(cls, language: str) -> Self:
        import Stemmer

        if language != "none" and language not in (known := Stemmer.algorithms()):
            raise SettingError(f"There is no stemmer for {language!r}. {did_you_mean(language, ['none', *known])}")
        nothing = pl.Series("id", [], pl.String)
        return cls(terms=Ids(nothing), words=nothing, language=language)

    @classmethod
    def given(cls, terms: pl.Series) -> Self:
        return cls(terms=Ids(terms), words=terms, language="none", fixed=True)

    def __len__(self) -> int:
        return len(self.terms)

    def count(self, texts: pl.Series) -> Sparse:
        """A row for each text. Terms that it does not know are left out."""
        return self._matrix(self._occurrences(texts), len(texts))

    def learn(self, texts: pl.Series) -> tuple[Self, Sparse]:
        """This vocabulary followed by the texts' new terms, and their counts."""
        found = self._occurrences(texts)
        new = found.filter(~pl.col("term").is_in(self.terms.text.implode()))
        spellings = new.group_by("term", "word").agg(spread=pl.len()).sort("spread", "word", descending=[True, False])
        added = spellings.group_by("term").agg(pl.col("word").first(), pl.col("spread").sum())
        added = added.sort("spread", "term", descending=[True, False])
        terms, words = (
            pl.concat([old, added[name].rename(old.name)], rechunk=True)
            for old, name in ((self.terms.text, "term"), (self.words, "word"))
        )
        grown = replace(self, terms=Ids(terms), words=words)
        return grown, grown._matrix(found, len(texts))

    def check(self) -> None:
        expect(len(self.words) == len(self.terms) and self.terms.text.is_unique().all(), "the terms are uneven")

    def _occurrences(self, texts: pl.Series) -> pl.DataFrame:
        """`row`, `word`, `term` and `count`."""
        words = _words(texts)
        if self.fixed:
            phrases = self._phrases
            words = _spaced(words).str.extract_many(phrases["word"].unique().to_list(), overlapping=True)
        found = words.to_frame("word").with_row_index("row").explode("word").drop_nulls()
        found = found.group_by("row", "word").len("count")
        return found.join(self._phrases if self.fixed else self._stems(found["word"].unique()), on="word")

    def _stems(self, words: pl.Series) -> pl.DataFrame:
        if self.language in ("english", "porter"):
            words = words.filter(~words.is_in(_FUNCTION_WORDS.split()))
        stems = words
        if self.language != "none":
            import Stemmer

            stems = pl.Series(Stemmer.Stemmer(self.language, 0).stemWords(words.to_list()), dtype=pl.String)
        return pl.DataFrame({"word": words, "term": _unaccented(stems)})

    @cached_property
    def _phrases(self) -> pl.DataFrame:
        return pl.DataFrame({"word": _spaced(_words(self.terms.text)), "term": self.terms.text})

    def _matrix(self, found: pl.DataFrame, height: int) -> Sparse:
        entries = found.with_columns(column=self.terms.find(found["term"])).filter(pl.col("column") >= 0)
        entries = entries.group_by("row", "column").agg(pl.col("count").sum()).sort("row", "column")
        rows, columns, counts = (column.to_numpy() for column in entries)
        return Sparse.from_entries(rows, columns, counts, (height, len(self)))


def _words(texts: pl.Series) -> pl.Series:
    texts = texts.fill_null("").str.normalize("NFKC").str.to_lowercase()
    # A word that the end of a line has broken is put together again.
    texts = texts.str.replace_all(r"(\p{L})-[ \t]*\r?\n\s*|\u{ad}", "$1")
    # The same words, found several times faster where there are no other letters.
    return texts.str.extract_all(_WORD if texts.str.contains(r"[\p{L}\p{N}\p{M}--\x00-\x7f]").any() else _ASCII_WORD)


def _unaccented(words: pl.Series) -> pl.Series:
    return words.str.normalize("NFD").str.replace_all(_ACCENTS, "").str.normalize("NFC")


def _spaced(words: pl.Series) -> pl.Series:
    return " " + _unaccented(words.list.join(" ")) + " "
