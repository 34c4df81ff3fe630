"""Each model's accuracy and training time with default settings, scored from the saved file.

TASKS is a folder of folders, each with `train.csv` and `test.csv`. A task whose name ends in `-latest` or `-next`
was split that way, and any other at random.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import penchant
from penchant import registry


def ndcg_at_ten(model, test):
    liked = test.filter(pl.col("rating") >= model.data.liked_from) if "rating" in test.columns else test
    wanted = liked.group_by("user").len()
    hits = model.recommend(wanted["user"], 10).join(liked, on=["user", "item"])
    gains = 1 / np.log2(np.arange(2, 12))
    ideal = gains.cumsum()[np.minimum(hits.join(wanted, on="user", maintain_order="left")["len"], 10) - 1]
    return (gains[hits["rank"].to_numpy() - 1] / ideal).sum() / len(wanted)


def chosen_model(spec, task):
    name, *assignments = spec.split(",")
    model = penchant.model(name, **dict(assignment.split("=") for assignment in assignments))
    kind = task.name.rpartition("-")[2]
    probe = kind if kind in ("latest", "next") else "random"
    return model.with_settings(probe=probe) if "probe" in model.settings else model


def row(model, task, data, test, path):
    began = time.perf_counter()
    fitted = model.fit(data)
    seconds = time.perf_counter() - began
    fitted.save(path)
    saved = penchant.load(path)
    rmse = ndcg = ""
    if saved.rates:
        rmse = f"{((saved.predict(test.drop('rating'))['prediction'] - test['rating']) ** 2).mean() ** 0.5:.4f}"
    if model.ranks:
        ndcg = f"{ndcg_at_ten(saved, test):.4f}"
    return f"| {task.name} | {model.label} | {rmse} | {ndcg} | {seconds:.2f} | {path.stat().st_size / 1e6:.1f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, metavar="TASKS")
    parser.add_argument("-t", "--task", action="append", help="only this task; may be repeated")
    parser.add_argument("-m", "--model", action="append", help="NAME[,KEY=VALUE]...; by default every model")
    options = parser.parse_args()
    print("| Task | Model | RMSE | nDCG@10 | Seconds to fit | File, MB |\n|---|---|---|---|---|---|")
    for task in [options.tasks / name for name in options.task or ()] or sorted(options.tasks.iterdir()):
        data = penchant.read(task / "train.csv")
        test = pl.read_csv(task / "test.csv", schema_overrides={"user": pl.String, "item": pl.String})
        for spec in options.model or registry.BUILT_IN:
            model = chosen_model(spec, task)
            if (data.kind == "ratings" or model.ranks) and (data.times or not model.needs_times):
                with tempfile.TemporaryDirectory() as scratch:
                    print(row(model, task, data, test, Path(scratch, "model.penchant")), flush=True)


if __name__ == "__main__":
    main()
