"""Time and peak memory of whole commands as simulated data grows, from text in the Prize's format. Linux only."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from penchant.registry import BUILT_IN


def measured(*arguments):
    """Seconds and peak resident MiB, mapped pages included, and the command's last words if it failed."""
    with tempfile.TemporaryFile("w+") as messages:
        command, began = [sys.executable, "-m", "penchant", *map(str, arguments)], time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        messages.seek(0)
        said = messages.read().splitlines() or [f"status {status}"]
    return seconds, usage.ru_maxrss / 1024, said[-1] if status else ""


def run(millions, job, *arguments):
    seconds, memory, refusal = measured(*arguments)
    print(f"| {millions} | {job} | {seconds:.2f} | {memory:.0f} | {refusal} |", flush=True)
    return not refusal


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the data between runs: about 3 GB for 100 million")
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("-m", "--model", action="append", help="NAME[,KEY=VALUE]...; by default every model")
    parser.add_argument("--lists", action="store_true", help="also list ten items for everyone")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| Millions | Job | Seconds | Peak MiB | Refusal |\n|---|---|---|---|---|")
    for millions in options.millions:
        text, prepared, model = (options.folder / f"{millions}m{suffix}" for suffix in ("", ".prepared", ".penchant"))
        if not text.exists():
            run(millions, "simulate", "simulate", "--ratings", millions * 10**6, "--layout", "prize", "-o", text)
        if not prepared.exists():
            run(millions, "prepare", "prepare", text, "-o", prepared)
        for spec in options.model or BUILT_IN:
            name, *assignments = spec.split(",")
            settings = (f"--set={each}" for each in assignments)
            if run(millions, spec, "train", prepared, "-m", name, *settings, "-o", model):
                run(millions, f"{spec}: one list", "recommend", model, "--user", 1)
                if options.lists:
                    run(millions, f"{spec}: all lists", "recommend", model, "--all", "-o", options.folder / "lists.csv")


if __name__ == "__main__":
    main()
