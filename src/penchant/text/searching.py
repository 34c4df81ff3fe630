"""An indexed collection, and the questions that it answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np
import polars as pl

from penchant import storage
from penchant.arrays import Array, Floats
from penchant.data.ids import Ids, id_text
from penchant.errors import DataError, SettingError, did_you_mean
from penchant.files import PathLike
from penchant.records import Record, expect
from penchant.reporting import counted, notice
from penchant.sparse import Sparse
from penchant.text.latent import Latent
from penchant.text.spaces import Space, SpaceName, best_places, usual_feedback
from penchant.text.topics import Method, Topics
from penchant.text.weighting import directions
from penchant.text.words import Vocabulary
from penchant.threads import spans, using_threads

if TYPE_CHECKING:
    from penchant.text.collection import Collection

HOLDS = "text index"
_SCORES_AT_ONCE = 1 << 23


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TextIndex(Record):
    """Read-only. Results are Polars frames."""

    ids: Ids
    titles: pl.Series | None
    vocabulary: Vocabulary
    counts: Sparse
    latent: Latent
    kept_topics: tuple[Topics, ...] = ()
    seed: int = 0
    _made: dict[Any, Any] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        sizes = (counted(len(self.ids), "document"), counted(len(self.vocabulary), "term"))
        return f"<TextIndex: {', '.join(sizes)}, {counted(self.latent.factors, 'factor')}>"

    @property
    def singular_values(self) -> Floats:
        return self.latent.singular_values

    def coordinates(self, texts: Any = None) -> pl.DataFrame:
        """Where each document lies in the latent space (U times the singular values), or where other texts would."""
        ids, counts = (self.ids, self.counts) if texts is None else self._queries(texts)
        return _wide(ids, self.latent.coordinates(counts), "factor")

    def search(
        self, queries: Any, n: int = 10, *, space: SpaceName = "mixed", feedback: int | None = None
    ) -> pl.DataFrame:
        """`query`, `rank`, `document`, `score`: the best documents for a text, or for each of a collection of them.

        A file is given as a `Path`. `feedback` moves each query towards that many of its best documents and searches
        again; by default only the `mixed` space does so.
        """
        _check_count("n", n, 1)
        ids, counts = self._queries(queries)
        owners, places, scores = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], [np.zeros(0, np.float32)]
        for query, row in self._scored(counts, space, feedback):
            places.append(best_places(row, n))
            owners.append(np.full(len(places[-1]), query))
            scores.append(row[places[-1]])
        ranks = np.concatenate([np.arange(1, len(best) + 1) for best in places])
        found = self._ranked(np.concatenate(places), np.concatenate(scores)).with_columns(rank=pl.Series(ranks))
        return found.insert_column(0, ids.values.gather(np.concatenate(owners)).alias("query"))

    def evaluate(
        self,
        queries: Any,
        judgements: Any,
        *,
        space: SpaceName | Sequence[SpaceName] = "mixed",
        feedback: int | None = None,
    ) -> pl.DataFrame:
        """Each judged query's `average_precision` over the whole ranking, whose mean is the MAP.

        Given a list of spaces, it judges each, and says which in a first column `space`.
        """
        from penchant.text.judgements import read_judgements

        ids, counts = self._queries(Path(queries) if isinstance(queries, str) else queries)
        pairs = read_judgements(judgements)
        asked, relevant = _find(ids, pairs["query"]), _find(self.ids, pairs["document"])
        by_order = pairs["query"].cast(pl.Int64, strict=False).fill_null(0).to_numpy() - 1
        if (asked < 0).any() and np.array_equal(np.unique(by_order), np.arange(len(ids))):
            notice("The judgements number the queries from 1 and not by their ids, so they were matched in order.")
            asked = by_order
        if not ((asked >= 0) & (relevant >= 0)).any():
            raise DataError("No judgement names both one of the queries and one of the documents. Check their ids.")
        if strays := int((asked < 0).sum()):
            notice(f"Left out {counted(strays, 'judgement')} of queries that were not given. Check that the ids agree.")
        if missing := int((relevant[asked >= 0] < 0).sum()):
            notice(f"{counted(missing, 'relevant document')} not in the index will count as never found.")
        totals = np.bincount(asked[asked >= 0], minlength=len(ids))

        def marks(name: SpaceName) -> pl.DataFrame:
            precisions, at_ten = np.zeros((2, len(ids)))
            for query, row in self._scored(counts, name, feedback):
                places = 1 + np.flatnonzero(np.isin(best_places(row, len(row)), relevant[asked == query]))
                precisions[query] = (np.arange(1, len(places) + 1) / places).sum() / max(totals[query], 1)
                at_ten[query] = (places <= 10).sum() / 10
            figures = {"relevant": totals, "average_precision": precisions, "precision_at_10": at_ten}
            return pl.DataFrame({"query": ids.values} | figures).filter(totals > 0)

        if isinstance(space, str):
            return marks(space)
        return pl.concat(marks(name).select(pl.lit(name).alias("space"), pl.all()) for name in dict.fromkeys(space))

    def similar(self, document: Any, n: int = 10, *, space: SpaceName = "mixed") -> pl.DataFrame:
        """The documents most like this one."""
        _check_count("n", n, 1)
        if (position := int(_find(self.ids, pl.Series([id_text(document)]))[0])) < 0:
            raise DataError(f"The index has no document {id_text(document)!r}. One of its ids is {self.ids.text[0]!r}.")
        if not self.counts.counts[position]:
            raise DataError(f"Document {id_text(document)!r} has no terms, so nothing is like it.")
        scores = self._space(space).scores(self.counts.take(np.array([position])))[0]
        scores[position] = scores[self.counts.counts == 0] = -np.inf
        best = best_places(scores, n)
        return self._ranked(best, scores[best])

    def similar_terms(self, word: str, n: int = 10) -> pl.DataFrame:
        """The terms that keep the same company as this word, or these words, by their cosine in the latent space."""
        _check_count("n", n, 1)
        own = self.vocabulary.count(pl.Series([word])).columns
        if not len(own := own[own < len(self.latent.basis)]):
            advice = did_you_mean(word, self.vocabulary.words)
            raise DataError(
                f"The latent space has no term {word!r}. {advice if advice.startswith('Did') else ''}".strip()
            )
        vectors = directions(self.latent.basis * self.singular_values, 1e-6)
        scores = vectors @ directions(vectors[own].sum(axis=0, keepdims=True))[0]
        # A term of one document is as near as can be to the rest of that document, which says nothing of its meaning.
        holders = np.bincount(self.counts.columns, minlength=self.counts.width)[: len(scores)]
        scores[own] = scores[holders <= min(2, len(self.ids) // 100)] = -np.inf
        best = best_places(scores, n)
        return pl.DataFrame(
            {"rank": np.arange(1, len(best) + 1), "term": self.vocabulary.words.gather(best), "score": scores[best]}
        )

    def topics(self, topics: int | None = None, *, method: Method = "nmf", words: int = 10) -> pl.DataFrame:
        """`topic`, its `share` of the collection, and its top `words`."""
        _check_count("words", words, 1)
        found = self._topics(method, topics)
        best = (best_places(np.where(terms > 0, terms, -np.inf), words) for terms in found.terms.T)
        shares = found.shares(self.counts).sum(axis=0)
        listed = pl.Series([self.vocabulary.words.gather(terms).to_list() for terms in best], dtype=pl.List(pl.String))
        return pl.DataFrame({"topic": np.arange(1, found.count + 1), "share": shares / shares.sum(), "words": listed})

    def document_topics(self, topics: int | None = None, *, method: Method = "nmf") -> pl.DataFrame:
        """Each document's share of each topic."""
        return _wide(self.ids, self._topics(method, topics).shares(self.counts), "topic")

    def add(self, documents: Any, **options: Any) -> Self:
        """An index with these documents too, projected into the spaces as they stand. A known id is replaced.

        Their new terms are matched as they are, and join the latent space at the next full build.
        """
        from penchant.text.collection import one_more_file, read_collection

        new = None if any(options.values()) else one_more_file(documents, self.ids)
        new = new or read_collection(documents, **options)
        numbers = self.ids.text.cast(pl.Int32, strict=False).fill_null(0).to_numpy()
        own = new.numbered(max(len(self.ids), int(numbers.max())) + 1)
        if self.vocabulary.fixed or new.counts:
            vocabulary, counts = self.vocabulary, self._counted(new)
        else:
            vocabulary, counts = self.vocabulary.learn(new.words)
        ids, positions = self.ids.extended(own)
        if replaced := int((positions < len(self.ids)).sum()):
            notice(f"Replaced {counted(replaced, 'document')} whose id the index already had.")
        counts = self.counts.grown(len(ids), len(vocabulary)).with_rows(positions, counts)
        titles = None
        if self.titles is not None or new.titles is not None:
            titles = pl.Series([], dtype=pl.String) if self.titles is None else self.titles.clone()
            titles = titles.extend_constant(None, len(ids) - len(titles))
            titles = titles if new.titles is None else titles.scatter(positions, new.titles)
        latent = self.latent.widened(counts)
        return replace(self, ids=ids, titles=titles, vocabulary=vocabulary, counts=counts, latent=latent)

    def save(self, path: PathLike) -> None:
        storage.save(self, path, holds=HOLDS)

    def check(self) -> None:
        terms = len(self.vocabulary)
        expect(self.counts.shape == (len(self.ids), terms) and len(self.latent.weights) == terms, "its sizes differ")
        expect(self.titles is None or len(self.titles) == len(self.ids), "titles and documents differ in number")
        leading = [self.latent.basis, *(topics.terms for topics in self.kept_topics)]
        expect(all(len(rows) <= terms for rows in leading), "a space has more terms than the collection")

    def _queries(self, queries: Any) -> tuple[Ids, Sparse]:
        if isinstance(queries, str):
            ids, counts = Ids(pl.Series("id", [queries])), self.vocabulary.count(pl.Series([queries]))
        else:
            from penchant.text.collection import read_collection

            collection = read_collection(queries)
            ids, counts = collection.numbered(), self._counted(collection)
        if len(blank := ids.text.filter(counts.counts == 0)):
            notice(f"The index has no word of {counted(len(blank), 'query', 'queries')}: {'; '.join(blank.head(10))}.")
        return ids, counts

    def _counted(self, collection: Collection) -> Sparse:
        terms = self.vocabulary.count(collection.words)
        return Sparse.from_scipy(collection.counts.to_scipy() @ terms.to_scipy()) if collection.counts else terms

    def _scored(self, counts: Sparse, name: SpaceName, feedback: int | None) -> Iterator[tuple[int, Floats]]:
        """Every document's score for each query that has a known term."""
        space, asked = self._space(name), np.flatnonzero(counts.counts)
        feedback = (usual_feedback(len(self.ids)) if name == "mixed" else 0) if feedback is None else feedback
        _check_count("feedback", feedback, 0)
        for first, last in spans(len(asked), max(1, _SCORES_AT_ONCE // len(self.ids))):
            with using_threads(None):
                scores = space.scores(counts.take(asked[first:last]), feedback)
            scores[:, self.counts.counts == 0] = -np.inf
            yield from zip(asked[first:last].tolist(), scores, strict=True)

    def _space(self, name: SpaceName) -> Space:
        if name not in get_args(SpaceName):
            raise SettingError(f"There is no space {name!r}. {did_you_mean(name, get_args(SpaceName))}")
        if name not in self._made:
            self._made[name] = (
                Space.of_topics(self.counts, self._topics(name, None))
                if name == "nmf" or name == "lda"
                else Space.named(name, self.counts, self.latent)
            )
        space: Space = self._made[name]
        return space

    def _topics(self, method: Method, count: int | None) -> Topics:
        for kept in self.kept_topics:
            if kept.method == method and count in (None, kept.count):
                return kept
        if (method, count) not in self._made:
            with using_threads(None):
                self._made[method, count] = Topics.of(self.counts, method, count, self.seed)
        topics: Topics = self._made[method, count]
        return topics

    def _ranked(self, documents: Array, scores: Floats) -> pl.DataFrame:
        columns = {
            "rank": np.arange(1, len(scores) + 1),
            "document": self.ids.values.gather(documents),
            "score": scores,
        }
        return pl.DataFrame(columns | ({} if self.titles is None else {"title": self.titles.gather(documents)}))


def load(path: PathLike) -> TextIndex:
    """Open a saved index."""
    return storage.load(path, TextIndex, holds=HOLDS)


def _wide(ids: Ids, values: Floats, stem: str) -> pl.DataFrame:
    frame = pl.DataFrame(values, [f"{stem}_{column + 1}" for column in range(values.shape[1])], orient="row")
    return frame.insert_column(0, ids.values.alias("document"))


def _find(ids: Ids, names: pl.Series) -> Array:
    """People often pad a number with zeros, and name a file without its suffix."""
    found = ids.find(names)
    stems = Ids(ids.text.str.replace(r"\.[a-z]+$", ""))
    return (
        np.where(found >= 0, found, stems.find(names.str.replace(r"^0+(\d)", "$1").to_list()))
        if found.min(initial=0) < 0
        else found
    )


def _check_count(name: str, count: int, least: int) -> None:
    if not isinstance(count, int | np.integer) or count < least:
        raise SettingError(f"{name} must be a whole number of at least {least}, not {count!r}.")
