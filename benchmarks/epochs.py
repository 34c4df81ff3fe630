"""What one more epoch costs each model, for each factor and rating, beside `svd` with as many factors.

The cost is the difference between a long fit and a short one, so it leaves out what a fit does only once. Each fit is
repeated, in turn with the others, and the quickest counts.
"""

import argparse
import time

import penchant

SIZE_SETTINGS = {
    "svd": "factors",
    "svd++": "factors",
    "time-svd++": "factors",
    "factor-neighbours": "factors",
    "autorec": "factors",
    "rbm": "factors",
    "mixture": "clusters",
    "time-baseline": None,
}


def seconds_to_fit(name, factors, epochs, data, threads):
    size = {SIZE_SETTINGS[name]: factors} if SIZE_SETTINGS[name] else {}
    model, began = penchant.model(name, epochs=epochs, **size), time.perf_counter()
    model.fit(data, threads=threads)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", help="a file of ratings")
    parser.add_argument("-m", "--model", action="append", choices=SIZE_SETTINGS, help="may be repeated")
    parser.add_argument("--factors", type=int, default=64)
    parser.add_argument("--epochs", type=int, nargs=2, default=(10, 30), metavar=("FEW", "MANY"))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    data, (few, many) = penchant.read(options.data), options.epochs
    wanted = dict.fromkeys(["svd", *(options.model or SIZE_SETTINGS)])
    names = [name for name in wanted if data.times or not penchant.model(name).needs_times]
    for name in names:
        seconds_to_fit(name, options.factors, 1, data, options.threads)
    seconds = {(name, epochs): [] for name in names for epochs in (few, many)}
    for _ in range(options.repeats):
        for (name, epochs), times in seconds.items():
            times.append(seconds_to_fit(name, options.factors, epochs, data, options.threads))
    costs = {name: (min(seconds[name, many]) - min(seconds[name, few])) / (many - few) for name in names}
    print(f"{len(data):,} ratings, {options.factors} factors, {options.threads} threads\n")
    print("| Model | Seconds an epoch | Nanoseconds a factor and rating | Times `svd`'s |\n|---|---|---|---|")
    for name, cost in costs.items():
        each = f"{cost / len(data) / options.factors * 1e9:.3f}" if SIZE_SETTINGS[name] else ""
        print(f"| `{name}` | {cost:.4f} | {each} | {cost / costs['svd']:.1f} |")


if __name__ == "__main__":
    main()
