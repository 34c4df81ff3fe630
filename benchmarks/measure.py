"""Runs one contender on one job in a process of its own: `measure.py MODULE FUNCTION FOLDER`.

A contender is a generator. It builds its own form of the data and yields; does the timed work and yields; then yields
its answer: predictions for the test rows, or a row of ten items for each listed user.
"""

import importlib
import json
import re
import sys
import time
from pathlib import Path

import numpy as np


class Task:
    """Rows as positions that count from zero, in `train.npz` and `test.npz`."""

    def __init__(self, folder):
        self.folder = Path(folder)
        train, test = np.load(self.folder / "train.npz"), np.load(self.folder / "test.npz")
        self.users, self.items, self.ratings = train["users"], train["items"], train["ratings"]
        self.test_users, self.test_items, self.listed = test["users"], test["items"], test["listed"]
        self.shape = tuple(train["shape"].tolist())


def peak_mib():
    """The process's own high-water mark. `ru_maxrss` would include its parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def main(module, function, folder):
    task = Task(folder)
    steps = getattr(importlib.import_module(module), function)(task)
    next(steps)
    began = time.perf_counter()
    calls = next(steps) or 1
    seconds = (time.perf_counter() - began) / calls
    memory = peak_mib()
    answer = next(steps, None)
    np.save(task.folder / "answer.npy", np.array([] if answer is None else answer))
    (task.folder / "result.json").write_text(json.dumps({"seconds": seconds, "mib": memory}))


if __name__ == "__main__":
    main(*sys.argv[1:])
