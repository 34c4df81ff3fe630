"""The singular value decomposition, of a small matrix and of a small collection."""

from collections.abc import Iterator

import numpy as np

from penchant import text
from penchant.decomposition import decompose
from penchant.lessons.steps import Step, grid

MATRIX = np.array([[10, 20, 10], [2, 5, 2], [8, 17, 7], [9, 20, 10], [12, 22, 11]])
TERMS = ("database", "SQL", "index", "regression", "likelihood", "linear")
COUNTS = np.array(
    [
        [24, 21, 9, 0, 0, 3],
        [32, 10, 5, 0, 3, 0],
        [12, 16, 5, 0, 0, 0],
        [6, 7, 2, 0, 0, 0],
        [43, 31, 20, 0, 3, 0],
        [2, 0, 0, 18, 7, 16],
        [0, 0, 1, 32, 12, 0],
        [3, 0, 0, 22, 4, 2],
        [1, 0, 0, 34, 27, 25],
        [6, 0, 0, 17, 4, 23],
    ]
)


def svd() -> Iterator[Step]:
    """Taking a matrix apart into three factors, and keeping the part that matters"""
    rows, columns, factors = range(1, 6), "abc", [f"factor {number}" for number in (1, 2, 3)]
    whole = decompose(MATRIX)
    yield Step("Each of these rows is nearly a multiple of the others.", grid("row", rows, columns, MATRIX))
    yield Step(
        "The SVD writes the matrix as a product of three: U, S and V transposed. U has a row for each of the matrix's "
        "rows. Its columns have length 1 and stand at right angles. The model is penchant.decompose(matrix).",
        grid("U", rows, factors, whole.left_vectors),
    )
    yield Step(
        "S is diagonal, and holds the singular values. They say how much each factor matters.",
        grid("S", factors, factors, np.diag(whole.singular_values)),
    )
    yield Step(
        "The rows of V transposed are the basis vectors: the patterns from which every row is mixed. Changing the sign "
        "of one, and of its column in U, changes nothing, so a book may print other signs.",
        grid("V transposed", factors, columns, whole.basis),
    )
    yield Step("U times S gives each row's weight on each pattern.", grid("row", rows, factors, whole.weights))
    yield Step(
        "Keep only the first weight and the first pattern. No matrix of rank 1 comes nearer to the original.",
        grid("row", rows, columns, whole.approximation(1)),
    )
    kept = [whole.truncated(rank) for rank in (1, 2, 3)]
    yield Step(
        "The error is the root of the sum of the squared singular values that were dropped. Compression is the "
        "matrix's 15 cells over the numbers kept.",
        grid("rank", (1, 2, 3), ["error", "compression"], [[each.error, each.compression_ratio] for each in kept]),
    )


def indexing() -> Iterator[Step]:
    """Latent semantic indexing: finding documents by subject rather than by word"""
    documents, factors = [f"d{number}" for number in range(1, 11)], ["factor 1", "factor 2"]
    yield Step(
        "Ten documents, and how often each uses six terms. Five are about databases and five about statistics.",
        grid("document", documents, TERMS, COUNTS),
    )
    index = text.index(COUNTS, terms=TERMS, factors=2, weighting="counts")
    yield Step(
        "Decompose the counts and keep two factors. Each document becomes a point, U times S, and the second factor "
        'parts the two subjects. The model is penchant.text.index(counts, factors=2, weighting="counts").',
        grid("document", documents, factors, index.coordinates().drop("document").to_numpy()),
    )
    yield Step(
        "A query is a very short document, and is projected on the same two factors.",
        grid("query", TERMS, factors, index.coordinates(TERMS).drop("document").to_numpy()),
    )
    found = index.search("likelihood", space="lsi")
    order = found["document"].cast(int).to_numpy() - 1
    figures = np.column_stack([found["score"], COUNTS[order, TERMS.index("likelihood")]])
    yield Step(
        "Search for likelihood by the cosine between its point and each document's. All the statistics documents score "
        "high, even those that seldom use the word. d2 and d5 use it too, but their subject is another.",
        grid("document", (documents[at] for at in order), ["cosine", "uses"], figures),
    )
