"""The small files that the manual's examples take for granted."""

import numpy as np
import polars as pl

import penchant

SUBJECTS = {
    "renal": "kidney failure dialysis transplant urine patient",
    "cardiac": "heart failure artery pulse surgery patient",
    "engines": "car engine fuel wheels driver road",
    "baking": "bread flour oven yeast sugar cake",
}


def write_example_files(folder):
    data = penchant.simulate(4000, users=120, items=330)
    rows, movies = data.to_frame(), data.catalogue.table.rename({"id": "item"})
    movies = movies.with_columns(
        pl.col("genres").list.join("|"),
        title=pl.when(pl.col("item") == "5").then(pl.lit("Heat (1995)")).otherwise("title"),
        year=pl.when(pl.col("item") == "5").then(1995).otherwise("year"),
    )
    train, test = (part.to_frame() for part in penchant.split.latest(data))
    files = {
        "ratings.csv": rows,
        "tonight.csv": rows,
        "train.csv": train,
        "test.csv": test,
        "rentals.csv": test.select("user", "item"),
        "movies.csv": movies,
        "links.csv": movies.select(movieId="item", imdbId=pl.col("item").str.zfill(7)),
        "letterboxd/ratings.csv": "Date,Name,Year,Letterboxd URI,Rating\n2024-05-01,Heat,1995,,4.5\n",
        "partitioned-parquet/part=0/rows.parquet": train,
        "partitioned-parquet/part=1/rows.parquet": test,
        "netflix/combined_data_1.txt": _prize_text(rows),
        "matrix.csv": "10,20,10\n2,5,2\n8,17,7\n9,20,10\n12,22,11\n",
        "new_rows.csv": "5,10,5\n",
        "log.csv": _experiment_log(),
    }
    for name, content in (files | _shop(rows, movies) | _articles()).items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content, "utf-8")
        else:
            (content.write_parquet if path.suffix == ".parquet" else content.write_csv)(path)


def _prize_text(rows):
    lines = rows.group_by("item", maintain_order=True).agg(
        pl.format("{},{},{}\n", "user", pl.col("rating").cast(pl.Int64), pl.from_epoch("time").dt.date()).str.join()
    )
    return "".join(f"{item}:\n{block}" for item, block in lines.rows())


def _shop(rows, movies):
    is_postage = pl.col("item").cast(pl.String) == "1"
    orders = rows.select(
        pl.struct("user", "time").rank("dense").alias("order"),
        "user",
        item=pl.when(is_postage).then(pl.lit("POST")).otherwise(pl.col("item").cast(pl.String)),
        description=pl.when(is_postage).then(pl.lit("POSTAGE")).otherwise(pl.format("Product {}", "item")),
        quantity=pl.col("rating").cast(pl.Int64),
        time="time",
    )
    products = movies.select("item", "title", "genres")
    return {
        "orders.csv": orders,
        "products.csv": pl.concat([products, products.head(1).with_columns(item=pl.lit("NEW-17"))]),
        "stock.csv": movies.select("item", stock=pl.int_range(pl.len()) % 3),
    }


def _articles():
    rng, files = np.random.default_rng(0), {}
    for subject, words in SUBJECTS.items():
        for name in (subject, *(f"{subject}-{number}" for number in range(5))):
            files[f"articles/{name}.txt"] = " ".join(rng.choice(words.split(), 20))
    return files | {
        "more/kidneys.txt": SUBJECTS["renal"],
        "queries.txt": "kidney failure\nbaking bread\n",
        "judgements.txt": "1 0 renal.txt 1\n2 0 baking.txt 1\n",
    }


def _experiment_log():
    user = np.arange(2000)
    arms = np.where(user % 10 == 0, "holdout", "control")
    return pl.DataFrame({"user": user, "arm": arms, "converted": (user % 7 == 0).astype(int)})
