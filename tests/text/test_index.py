import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

import penchant
from penchant import text
from penchant.lessons.matrices import COUNTS, TERMS
from penchant.text.judgements import read_judgements

DOCUMENTS = {
    "a": "The car has an engine, four wheels and a driver.",
    "b": "A car or automobile needs fuel for its engine.",
    "c": "The automobile's driver checked the wheels and the fuel.",
    "d": "Bread is baked from flour in an oven.",
    "e": "The baker's oven bakes cakes of flour and sugar.",
    "f": "Sugar sweetens cakes and bread.",
}
QUERIES = ".I 001\n.W\ncars\n.I 002\n.W\nbaking\n"


@pytest.fixture(scope="module")
def index():
    return text.index(DOCUMENTS)


@pytest.mark.parametrize("space", ["mixed", "lsi", "nmf", "lda"])
def test_a_query_finds_a_document_that_uses_only_its_synonym(index, space):
    found = dict(index.search("car", space=space).select("document", "score").rows())
    assert found["c"] > 0.4 > max(found[other] for other in "def")
    assert index.search("car", space="tfidf").filter(document="c")["score"].item() == 0


def test_the_textbook_case(cli, tmp_path):
    frame = pl.DataFrame(COUNTS, TERMS, orient="row").insert_column(0, pl.Series("", [f"d{n}" for n in range(1, 11)]))
    frame.write_csv(tmp_path / "counts.csv")
    cli("text", "index", tmp_path / "counts.csv", "--factors", 2, "--weighting", "counts", "-o", tmp_path / "i")
    for index in (text.load(tmp_path / "i"), text.index(csr_array(COUNTS), terms=TERMS, factors=2, weighting="counts")):
        points = index.coordinates().drop("document").to_numpy()
        np.testing.assert_allclose(points[[0, 4, 8]], [[30.9, -11.5], [52.7, -20.6], [19.9, 45.1]], atol=0.051)
        for space in ("mixed", "lsi"):
            best = index.search("likelihood", 5, space=space)["document"].str.strip_chars("d").cast(int)
            assert sorted(best) == [6, 7, 8, 9, 10]
        assert index.similar_terms("sql", 2)["term"].sort().to_list() == ["database", "index"]


def test_tfidf_agrees_with_scikit_learn(index):
    from sklearn.feature_extraction.text import TfidfTransformer

    vectors = TfidfTransformer().fit_transform(index.counts.to_scipy().toarray()).toarray()
    found = index.search(DOCUMENTS["b"], space="tfidf").sort("document")["score"]
    np.testing.assert_allclose(found, vectors @ vectors[1], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.csv", pl.DataFrame({"id": list(DOCUMENTS), "text": list(DOCUMENTS.values())}).write_csv()),
        ("d.csv", pl.DataFrame({"key": list(DOCUMENTS), "words": list(DOCUMENTS.values())}).write_csv()),
        ("d.jsonl", pl.DataFrame({"id": list(DOCUMENTS), "body": list(DOCUMENTS.values())}).write_ndjson()),
        ("d.tsv", "".join(f"{key}\t{words}\n" for key, words in DOCUMENTS.items())),
        ("d.txt", "\n".join(DOCUMENTS.values())),
        ("D.ALL", "".join(f".I {key}\r\n.A\r\nCar, A.\r\n.W\r\n{words}\r\n" for key, words in DOCUMENTS.items())),
    ],
)
def test_every_source_gives_the_same_index(index, tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert text.index(tmp_path / name).search("cars")["score"].equals(index.search("cars")["score"])


def test_a_folder_from_the_command_line(cli, tmp_path):
    (tmp_path / "docs").mkdir()
    for key, words in DOCUMENTS.items():
        (tmp_path / "docs" / f"{key}.txt").write_text(words, "utf-16" if key == "a" else "utf-8")
    (tmp_path / "docs" / "photo.png").write_bytes(b"\x89PNG\0")
    assert "photo.png" in cli("text", "index", tmp_path / "docs", "--topics", 2, "-o", tmp_path / "i").err
    assert cli("text", "search", tmp_path / "i", "sweet", "sweetens", "--format", "csv").out.startswith(
        "query,rank,document,score\nsweet sweetens,1,f.txt,"
    )
    for method in ("nmf", "lda"):
        lines = cli("text", "topics", tmp_path / "i", "--method", method, "-n", 5).out.splitlines()[2:]
        assert sorted(("engine" in line, "flour" in line) for line in lines) == [(False, True), (True, False)]
    assert "e.txt" in cli("text", "similar", tmp_path / "i", "--document", "d.txt", "-n", 2).out
    assert "no word" in cli("text", "search", tmp_path / "i", "zebra").err


@pytest.mark.parametrize(
    "judgements",
    [
        "1 0 1 1\n1 0 4 1\n1 0 2 0\n",
        "01 0001 0 0\n01 0004 0 0\n",
        "   1     1\t0\t0.000000\n   1     4\t0\t0.000000\n",
        "1 1 2\n1 4 3\n1 2 -1\n",
        "query,document\n1,1\n1,4\n",
    ],
)
def test_average_precision(tmp_path, judgements):
    (tmp_path / "queries").write_text(QUERIES)
    (tmp_path / "rel").write_text(judgements)
    marks = text.index(list(DOCUMENTS.values())).evaluate(tmp_path / "queries", tmp_path / "rel", space="tfidf")
    # The first two documents hold the word, the shorter or rarer first, and the rest tie in their own order.
    ranking = text.index(list(DOCUMENTS.values())).search("cars", space="tfidf")["document"].to_list()
    assert marks.rows() == [("1", 2, (1 / (ranking.index("1") + 1) + 2 / 4) / 2, 0.2)]


def test_added_documents_are_found_by_subject_and_by_their_new_words(index):
    grown = index.add({"g": "A roadster has an engine and wheels.", "f": "Flour."})
    assert grown.search("roadster", 1)["document"].item() == "g"
    assert "g" in grown.search("automobile", 4)["document"]
    assert grown.coordinates().head(5).equals(index.coordinates().head(5))
    assert (len(index.ids), len(grown.ids)) == (6, 7)


def test_a_saved_index_answers_alike_without_scikit_learn(index, tmp_path):
    index.save(tmp_path / "i")
    assert text.load(tmp_path / "i").search("car").equals(index.search("car"))
    code = (
        "import sys, penchant; index = penchant.text.load(sys.argv[1])\n"
        "for space in ('mixed', 'lsi', 'tfidf', 'nmf', 'lda'): index.search('car', space=space)\n"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "i"], check=True)


@pytest.mark.parametrize(
    ("documents", "options", "message"),
    [
        (["the", "of"], {}, "nothing to index"),
        ([], {}, "nothing to index"),
        (DOCUMENTS, {"factors": 7}, "from 1 to 6"),
        (DOCUMENTS, {"language": "englsh"}, "english"),
        (pl.DataFrame({"id": [1, 1], "text": ["cat", "dog"]}), {}, "more than once"),
        (pl.DataFrame({"text": ["cat"]}), {"text_column": "txt"}, "Did you mean 'text'"),
        (-COUNTS, {}, "negative"),
    ],
)
def test_mistakes_are_named(documents, options, message):
    with pytest.raises(penchant.PenchantError, match=message):
        text.index(documents, **options)


def test_one_document_is_enough():
    assert text.index(["Crème brûlée"]).search("creme")["score"].item() > 0.5


def test_med(real_data):
    med = real_data / "med"
    assert text.index(med / "MED.ALL").evaluate(med / "MED.QRY", med / "MED.REL")["average_precision"].mean() >= 0.70


def test_judgements_saved_by_a_spreadsheet():
    assert read_judgements(b"Query;Document;Relevance\n1,0;1.001;1\n1,0;7;0\n").rows() == [("1", "1001")]


def test_judgements_that_number_the_queries_in_order(index):
    marks = index.evaluate({"1": "cars", "4": "baking"}, {1: ["a", "b", "c"], 2: ["d", "e", "f"]})
    assert marks.select("query", "average_precision").rows() == [("1", 1), ("4", 1)]


@pytest.fixture
def indexed_folder(cli, tmp_path):
    (tmp_path / "docs" / "old").mkdir(parents=True)
    for name, words in DOCUMENTS.items():
        (tmp_path / "docs" / "old" / f"{name}.txt").write_text(words)
    cli("text", "index", tmp_path / "docs", "-o", tmp_path / "docs" / "i.index")
    return tmp_path / "docs"


def test_a_file_added_to_a_folders_index_is_one_document(indexed_folder, tmp_path):
    (tmp_path / "g.txt").write_text("A roadster, which has wheels,\nneeds fuel, and a driver,\nas any car does.\n")
    grown = text.load(indexed_folder / "i.index").add(tmp_path / "g.txt").add(indexed_folder / "old" / "a.txt")
    assert grown.ids.text.to_list() == [*(f"old/{name}.txt" for name in DOCUMENTS), "g.txt"]
    assert grown.similar("g").equals(grown.similar("g.txt"))


def test_an_index_replaces_an_index_but_never_a_document(cli, indexed_folder):
    cli("text", "index", indexed_folder, "-o", indexed_folder / "i.index")
    refused = cli("text", "index", indexed_folder, "-o", indexed_folder / "old" / "a.txt", fails=True)
    assert "would destroy" in refused.err
    assert (indexed_folder / "old" / "a.txt").read_text() == DOCUMENTS["a"]


def test_several_spaces_are_judged_with_each_notice_given_once(index, caplog):
    queries, judgements = {"q": "cars", "r": "zebra"}, {"q": ["a", "c"]}
    both = index.evaluate(queries, judgements, space=["lsi", "tfidf"])
    assert caplog.text.count("no word") == 1
    assert both.filter(space="tfidf").drop("space").equals(index.evaluate(queries, judgements, space="tfidf"))
