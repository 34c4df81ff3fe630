"""Time and peak memory of whole commands as simulated data grows, from text in the Prize's format. Linux only."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measured(*arguments):
    """Seconds and peak resident MiB, mapped pages included, or the command's last words if it refused."""
    with tempfile.TemporaryFile("w+") as messages:
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "penchant", *map(str, arguments)], stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        messages.seek(0)
        said = messages.read().splitlines()
    return f"{seconds:.1f} | {usage.ru_maxrss / 1024:.0f} | {said[-1] if status and said else status or ''}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the data between runs: about 3 GB for 100 million")
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("-m", "--model", action="append", help="NAME[,KEY=VALUE]...; by default svd with 20 epochs")
    parser.add_argument("--lists", action="store_true", help="also list ten items for everyone")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| Millions | Job | Seconds | Peak MiB | Refusal |\n|---|---|---|---|---|")
    for millions in options.millions:
        text, prepared, model = (options.folder / f"{millions}m{suffix}" for suffix in ("", ".prepared", ".penchant"))
        jobs = {}
        if not text.exists():
            jobs["simulate"] = ("simulate", "--ratings", millions * 10**6, "--layout", "prize", "-o", text)
        if not prepared.exists():
            jobs["prepare"] = ("prepare", text, "-o", prepared)
        for spec in options.model or ["svd,epochs=20"]:
            name, *assignments = spec.split(",")
            jobs[spec] = ("train", prepared, "-m", name, *(f"--set={each}" for each in assignments), "-o", model)
            if options.lists:
                jobs[f"top 10 for everyone, {name}"] = ("recommend", model, "--all", "-o", options.folder / "lists.csv")
        for job, arguments in jobs.items():
            print(f"| {millions} | {job} | {measured(*arguments)} |", flush=True)


if __name__ == "__main__":
    main()
