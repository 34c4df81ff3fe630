"""Seconds from starting to upload a submission of the Netflix Prize's size to having its score, over loopback."""

import argparse
import gzip
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from penchant.contest.client import RemoteContest
from penchant.contest.creation import establish
from penchant.contest.judging import Judging
from penchant.contest.prize_text import prize_text
from penchant.contest.rules import Rules
from penchant.contest.standings import Setup


def made_up_rows(count):
    rng = np.random.default_rng(0)
    ratings = rng.integers(1, 6, count)
    columns = {
        "user": rng.integers(1, 480_190, count),
        "item": rng.integers(1, 17_771, count),
        "rating": ratings,
        "set": rng.choice(["quiz", "test"], count),
        "prediction": (ratings + rng.normal(0, 1, count)).clip(1, 5).astype(np.float32),
    }
    return pl.DataFrame(columns).sort("item", "user")


def submissions(rows):
    table = rows.select("user", "item", "prediction", fallback=False)
    plain = table.write_csv().encode()
    yield "CSV, as predict writes it", plain
    yield "the same, gzipped", gzip.compress(plain, 1)
    saved = table.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    yield "semicolons and decimal commas", saved.encode("utf-8-sig")
    yield "the Prize's prediction file", prize_text(rows.select("item", "prediction"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_817_131)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows = made_up_rows(options.rows)
    expected = rows.filter(set="quiz").select(((pl.col("prediction") - pl.col("rating")) ** 2).mean().sqrt()).item()
    with tempfile.TemporaryDirectory() as folder:
        (private := Path(folder, "private")).mkdir()
        references = {f"reference_{name}": 1.0 for name in ("probe", "quiz", "test")}
        setup = Setup(opened=time.time(), reference="none", scale=[1, 5], layout="prize", files={}, **references)
        establish(private, Rules(per_day=10_000), setup, Judging(rows))
        command = [sys.executable, "-m", "penchant", "contest", "serve", folder, "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                address = next(word for line in server.stderr for word in line.split() if word.startswith("http://"))
                with RemoteContest(address.rstrip(".")) as contest:
                    report(contest, rows, expected, options.repeats)
            finally:
                server.terminate()


def report(contest, rows, expected, repeats):
    token = contest.register("benchmark")["token"]
    print(f"| {len(rows):,} rows as | MB | Median seconds |\n|---|---|---|")
    for label, content in submissions(rows):
        seconds = []
        for _ in range(repeats):
            began = time.perf_counter()
            receipt = contest.submit(token, content)
            seconds.append(time.perf_counter() - began)
            assert abs(receipt["quiz"] - expected) < 1e-4
        print(f"| {label} | {len(content) / 1e6:.0f} | {statistics.median(seconds):.2f} |", flush=True)


if __name__ == "__main__":
    main()
