"""How long whole commands take to start, beside bare imports: `startup.py MODEL...`, for models that know user 1."""

import subprocess
import sys
import time


def quickest(*arguments, repeats=7):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return min(times)


if __name__ == "__main__":
    jobs = [("-c", "import numpy, polars"), ("-m", "penchant", "--help"), ("-c", "import numba, polars")]
    jobs += [("-m", "penchant", "recommend", model, "--user", "1") for model in sys.argv[1:]]
    for job in jobs:
        print(f"| python {' '.join(job)} | {quickest(*job):.2f} |", flush=True)
