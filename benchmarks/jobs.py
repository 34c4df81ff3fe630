"""Time the jobs that need no trained model, through Python and as whole commands, each beside a simple bound.

python benchmarks/jobs.py --ratings 100000
"""

import argparse
import gzip
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse.linalg import svds
from sklearn.decomposition import NMF, TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sweep import milliseconds, print_table, process

import penchant
from penchant import report, split

RATINGS_PER_DOCUMENT, WORDS_PER_DOCUMENT, TOPICS = 200, 100, 20


def made_up_documents(count, rng):
    vocabulary = np.array(["".join(letters) for letters in rng.choice(list("bcdfgklmnprtaeiou"), (20_000, 7))])
    ranks = rng.zipf(1.2, (count, WORDS_PER_DOCUMENT)) + 1000 * rng.integers(TOPICS, size=(count, 1))
    return [" ".join(words) for words in vocabulary[ranks % len(vocabulary)]]


def write_files(folder, data, documents, rng):
    rows = data.to_frame().sample(fraction=1, shuffle=True, seed=0)
    rows.write_csv(folder / "ratings.csv")
    rows.write_parquet(folder / "ratings.parquet")
    rows.write_ndjson(folder / "ratings.jsonl")
    (folder / "ratings.csv.gz").write_bytes(gzip.compress((folder / "ratings.csv").read_bytes(), 1))
    in_words = {"user": pl.format("u{}", "user"), "item": pl.format("i{}", "item"), "time": pl.from_epoch("time")}
    rows.with_columns(**in_words).write_csv(folder / "text.csv", separator=";", datetime_format="%d.%m.%Y %H:%M")
    pl.DataFrame({"id": range(len(documents)), "text": documents}).write_csv(folder / "documents.csv")
    arm = pl.when(pl.col("user") % 2 == 0).then(pl.lit("control")).otherwise(pl.lit("holdout"))
    rows.select("user", arm=arm, converted=pl.Series(rng.random(len(rows)) < 0.001)).write_csv(folder / "log.csv")
    return rows


def jobs(folder, ratings):
    """Each job's name, its call in Python, its command, and the name and call of its bound."""
    rng, data = np.random.default_rng(0), penchant.simulate(ratings, seed=11)
    documents = made_up_documents(ratings // RATINGS_PER_DOCUMENT, rng)
    rows, matrix = write_files(folder, data, documents, rng), data.by_user.to_scipy()
    sorting = "sorting the rows", partial(rows.sort, "user", "item")
    for file, parse in {
        "ratings.csv": pl.read_csv,
        "ratings.csv.gz": pl.read_csv,
        "ratings.jsonl": pl.read_ndjson,
        "ratings.parquet": pl.read_parquet,
        "text.csv": partial(pl.read_csv, separator=";", try_parse_dates=True),
    }.items():
        bound = "Polars reads and sorts it", lambda parse=parse, file=file: parse(folder / file).sort("user", "item")
        yield f"read {file}", partial(penchant.read, folder / file), f"inspect {file}", *bound
    yield "read a frame", partial(penchant.read, rows), None, *sorting
    yield "read a sparse matrix", partial(penchant.read, matrix), None, "transposing it", matrix.tocsc
    prepare = partial(penchant.prepare, folder / "ratings.csv", folder / "ratings.prepared")
    reading = "reading it", partial(penchant.read, folder / "ratings.csv")
    yield "prepare", prepare, "prepare ratings.csv -o ratings.prepared", *reading
    drawing = "16 random numbers a rating", lambda: sum(rng.random(ratings, np.float32) for _ in range(16))
    yield "simulate", partial(penchant.simulate, ratings), f"simulate --ratings {ratings} -o made.csv", *drawing
    for kind in (split.random, split.latest, split.next, split.time_cut, split.prize):
        yield f"split.{kind.__name__}", partial(kind, data), None, *sorting
    fitting = "fitting als", partial(penchant.ALS().fit, data)
    yield "train als", None, "train ratings.prepared -m als -o als.penchant", *fitting
    model = penchant.ALS().fit(data)
    listing = "the same in Python", model.recommend
    yield "lists for everyone", None, "recommend als.penchant --all -o lists.csv", *listing
    yield "export", None, "export als.penchant export", "the same in Python", partial(model.export, folder / "export")
    yield "evaluate als", partial(penchant.evaluate, "als", data), "evaluate ratings.prepared -m als", *fitting
    tune = partial(penchant.tune, "als", data, trials=4)
    yield "tune als, 4 trials", tune, "tune ratings.prepared -m als --trials 4 --journal journal", *fitting
    page = partial(report.write, data, folder / "report.html", model)
    yield "report", page, "report ratings.prepared --model als.penchant -o report.html", *fitting
    yield "contest create", None, "contest create ratings.prepared contest -m als", *fitting
    yield "experiment analyse", None, "experiment analyse log.csv", *reading
    decompose, lanczos = partial(penchant.decompose, matrix, rank=20), partial(svds, matrix, 20, random_state=0)
    yield "decompose, rank 20", decompose, "decompose ratings.prepared --rank 20", "SciPy's svds", lanczos
    yield from text_jobs(folder, documents)
    for command in ("models", "lesson", "experiment plan --rate 0.05 --lift 0.1"):
        yield command.partition(" -")[0], None, command, "importing Polars", process(folder, "-c", "import polars")


def text_jobs(folder, documents):
    index, query = penchant.text.index(folder / "documents.csv"), documents[0][:23]
    weights = TfidfVectorizer().fit_transform(documents)
    building = "scikit-learn's LSA", lambda: TruncatedSVD(100).fit(TfidfVectorizer().fit_transform(documents))
    build = partial(penchant.text.index, folder / "documents.csv")
    yield f"text index, {len(documents):,} documents", build, "text index documents.csv -o text.index", *building
    vectors = np.ones((len(documents), 100), np.float32)
    product = "a matrix times a vector", lambda: vectors @ vectors[0]
    yield "text search", partial(index.search, query), f"text search text.index {query.split()[0]}", *product
    factorising = "scikit-learn's NMF", partial(NMF(TOPICS).fit, weights)
    yield "text topics", partial(index.topics, TOPICS), f"text topics text.index --topics {TOPICS}", *factorising


def timed(folder, ratings):
    for name, call, command, bound_name, bound in jobs(folder, ratings):
        figures = {"Python": milliseconds(call) if call else ""}
        run = command and process(folder, "-m", "penchant", *command.split())
        figures["command"] = milliseconds(run, repeat=False) if run else ""
        yield name, figures | {"bound": milliseconds(bound), "which is": bound_name}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ratings", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print_table(f"Milliseconds, {options.ratings:,} ratings", timed(Path(folder), options.ratings))


if __name__ == "__main__":
    main()
