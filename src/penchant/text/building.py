"""From a collection to its index."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from penchant.errors import DataError, SettingError, did_you_mean
from penchant.reporting import counted, notice, progress
from penchant.text.latent import Latent
from penchant.text.searching import TextIndex
from penchant.text.topics import Topics
from penchant.text.weighting import Weighting
from penchant.text.words import Vocabulary
from penchant.threads import using_threads


def index(
    documents: Any,
    *,
    factors: int | None = None,
    weighting: Weighting = "log-entropy",
    language: str = "english",
    topics: int | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    terms: Sequence[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> TextIndex:
    """Index a folder, a table, a SMART file, a matrix of counts, a list of texts or a mapping of ids to texts.

    `language` chooses the stemmer, or is `"none"`. `topics` finds that many by NMF and by LDA now, to be saved with the
    index. `terms` names the columns of a matrix that has no labels of its own.
    """
    from penchant.text.collection import read_collection

    if weighting not in get_args(Weighting):
        raise SettingError(f"There is no weighting {weighting!r}. {did_you_mean(weighting, get_args(Weighting))}")
    if seed < 0:
        raise SettingError(f"seed must be at least 0, not {seed}.")
    vocabulary = Vocabulary.empty(language.lower())
    collection = read_collection(documents, text_column=text_column, id_column=id_column, terms=terms)
    ids = collection.numbered()
    with using_threads(threads), progress(f"indexing {counted(len(ids), 'document')}"):
        if collection.counts is not None:
            vocabulary, counts = Vocabulary.given(collection.words), collection.counts
        else:
            vocabulary, counts = vocabulary.learn(collection.words)
        if not len(counts.values):
            raise DataError("There is nothing to index: no document has a word that says what it is about.")
        if len(empty := np.flatnonzero(counts.counts == 0)):
            example = ids.text[int(empty[0])]
            notice(f"No query will find {counted(len(empty), 'document')} with no terms, such as {example}.")
        return TextIndex(
            ids=ids,
            titles=collection.titles,
            vocabulary=vocabulary,
            counts=counts,
            latent=Latent.of(counts, weighting, factors, seed),
            kept_topics=()
            if topics is None
            else (Topics.of(counts, "nmf", topics, seed), Topics.of(counts, "lda", topics, seed)),
            seed=seed,
        )
