"""Penchant beside the fastest other libraries: time, peak memory and held-out accuracy. Linux only.

Run it on a quiet machine. The first run installs the peers into their own environment, which needs a C++ compiler.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import penchant

HERE = Path(__file__).resolve().parent
LISTED_USERS = 5000

# Job: its data, and the functions in ours.py and peers.py.
JOBS = {
    "read-csv": ("large", "read_csv", "lenskit_read"),
    "read-frame": ("large", "read_frame", "lenskit_read"),
    "svd": ("large", "svd", "libmf"),
    "als": ("large", "als", "cmfrec"),
    "item-knn": ("large", "item_knn", "lenskit_item_knn"),
    "implicit-als": ("large", "implicit_als", "irspack_als", "implicit_als"),
    "bpr": ("large", "bpr", "implicit_bpr"),
    "binary-knn": ("large", "binary_knn", "implicit_knn"),
    "ease": ("large", "ease", "irspack_ease"),
    "top-all": ("large", "top_all", "implicit_top_all"),
    "top-one": ("large", "top_one", "implicit_top_one"),
    "predict": ("small", "predict_million", "surprise_predict"),
    "nmf": ("small", "nmf", "surprise_nmf"),
    "co-cluster": ("small", "co_cluster", "surprise_co_cluster"),
    "slope-one": ("small", "slope_one", "surprise_slope_one"),
    "user-knn": ("small", "user_knn", "surprise_user_knn"),
    "svd++": ("small", "svdpp", "surprise_svdpp"),
}


def peers_python(folder):
    python = folder / "bin" / "python"
    if not (folder / ".installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet"]
        subprocess.run([*install, "--requirement", HERE / "peers.txt"], check=True)
        # LIBMF's own flags for its fastest build; its Python package leaves them out.
        flags = "-O3 -march=native -mavx -DUSEAVX -fopenmp -DUSEOMP -pthread"
        built_fast = os.environ | {"CFLAGS": flags, "CXXFLAGS": flags, "LDFLAGS": "-fopenmp"}
        subprocess.run([*install, "--no-cache-dir", "--use-pep517", "libmf==0.9.2"], check=True, env=built_fast)
        (folder / ".installed").touch()
    return python


def write_task(folder, data, test_share):
    """A random split, with training rows in no particular order, as a log would have them."""
    rng = np.random.default_rng(0)
    held = rng.random(len(data)) < test_share
    users, items, ratings = data.user_codes.astype(np.int32), data.item_codes.astype(np.int32), data.values.floats()
    held &= np.isin(users, users[~held]) & np.isin(items, items[~held])
    rows = rng.permutation(np.flatnonzero(~held))
    listed = np.unique(users[held])[:LISTED_USERS]
    folder.mkdir()
    np.savez(folder / "train.npz", users=users[rows], items=items[rows], ratings=ratings[rows], shape=data.shape)
    np.savez(folder / "test.npz", users=users[held], items=items[held], ratings=ratings[held], listed=listed)
    pl.DataFrame({"user": users[rows], "item": items[rows], "rating": ratings[rows]}).write_csv(folder / "train.csv")


def accuracy(folder):
    answer, test = np.load(folder / "answer.npy"), dict(np.load(folder / "test.npz"))
    if not answer.size:
        return ""
    if answer.ndim == 1:
        errors = np.clip(answer, test["ratings"].min(), test["ratings"].max()) - test["ratings"]
        return f"RMSE {np.sqrt(np.mean(errors**2)):.4f}"
    hits = np.isin(
        test["listed"][:, None].astype(np.int64) << 32 | answer, test["users"].astype(np.int64) << 32 | test["items"]
    )
    gains = 1 / np.log2(np.arange(2, 12))
    ideal = gains.cumsum()[np.minimum(np.bincount(test["users"])[test["listed"]], 10) - 1]
    return f"nDCG@10 {np.mean(hits @ gains / ideal):.4f}"


def measure(python, module, function, folder, repeats):
    """The quickest of some runs. A slow contender runs once."""
    # These hold OpenBLAS to slower kernels.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    results = []
    while len(results) < repeats and not (results and results[0]["seconds"] > 5):
        command = [python, HERE / "measure.py", module, function, folder]
        finished = subprocess.run(command, env=environment, capture_output=True, text=True)
        if finished.returncode:
            raise SystemExit(f"{module}.{function} failed:\n{finished.stderr}")
        results.append(json.loads((folder / "result.json").read_text()))
    return min(results, key=lambda result: result["seconds"]) | {"accuracy": accuracy(folder)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"by default all of: {', '.join(JOBS)}")
    parser.add_argument("--small", help="ratings for the jobs beside Surprise; by default a million simulated ones")
    parser.add_argument("--large", type=int, default=9_000_000, help="how many simulated ratings to train on")
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".peers", help="the peers' environment")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    options = parser.parse_args()
    python = None if options.alone else peers_python(options.peers)
    print("| Job | Contender | Seconds | Peak MiB | Held out | Penchant is faster by |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for job in options.jobs or JOBS:
            size, ours, *peers = JOBS[job]
            folder = Path(scratch, size)
            if not folder.exists() and size == "large":
                write_task(folder, penchant.simulate(round(options.large / 0.98)), 0.02)
            elif not folder.exists():
                small = penchant.read(options.small) if options.small else penchant.simulate(10**6, users=6000)
                write_task(folder, small, 0.1)
            own = measure(sys.executable, "ours", ours, folder, options.repeats)
            rows = {"penchant": own} | {
                peer: measure(python, "peers", peer, folder, options.repeats) for peer in peers if python
            }
            for name, row in rows.items():
                ratio = "" if row is own else f"{row['seconds'] / own['seconds']:.1f}x"
                print(
                    f"| {job} | {name} | {row['seconds']:.3g} | {row['mib']:.0f} | {row['accuracy']} | {ratio} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
