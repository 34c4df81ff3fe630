"""Time every question that a trained model answers, for every model, through Python, the command line and HTTP.

    python benchmarks/sweep.py FOLDER --ratings 100000 --users 900 --items 2500

Each table ends with a bound: the least that the same kind of work costs in plain NumPy, an import or an empty route.
"""

import argparse
import http.client
import json
import os
import shlex
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from serving import started

import penchant
from penchant.registry import BUILT_IN
from penchant.web.server import LOOPBACK

PAIRS, MANY_USERS, NEW_ROWS, HISTORY = 100_000, 1_000, 100, 20
SECONDS_OF_REPEATS, MOST_REPEATS = 0.1, 20


def milliseconds(call, *, repeat=True):
    """The least of a few runs. The first run counts only if it is the only one, since it may load or compile."""
    times = []
    while len(times) < 1 + repeat or (repeat and sum(times[1:]) < SECONDS_OF_REPEATS and len(times) < MOST_REPEATS):
        began = time.perf_counter()
        try:
            call()
        except penchant.PenchantError, subprocess.CalledProcessError:
            return None
        times.append(time.perf_counter() - began)
        repeat = repeat and times[0] < 3
    return 1000 * min(times)


def print_table(title, rows):
    """Rows of names and figures, as they come. A dash is a refusal."""
    names = None
    for label, figures in rows:
        if names is None:
            names = list(figures)
            print(f"\n{title}\n\n| | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
        cells = (_cell(figures[name]) if name in figures else "" for name in names)
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def _cell(figure):
    if isinstance(figure, str):
        return figure
    return "-" if figure is None else f"{figure:,.0f}" if figure >= 10 else f"{figure:.2g}"


class Questions:
    """The data, and what is asked about it, both in memory and as files."""

    def __init__(self, folder, data):
        self.folder, self.data, rng = folder, data, np.random.default_rng(0)
        rows = data.to_frame()
        self.value = rows.columns[2]
        self.user = data.users.text[int(np.argsort(data.user_counts)[len(data.users) * 3 // 4])]
        self.item = data.items.text[int(np.argsort(data.item_counts)[-50])]
        self.users = data.users.text.gather(rng.permutation(len(data.users))[:MANY_USERS]).to_list()
        self.pairs = rows.sample(PAIRS, with_replacement=True, seed=0).with_columns(pl.col("item").shuffle(0))
        self.new = self.pairs.head(NEW_ROWS).with_columns(
            item=pl.when(pl.int_range(NEW_ROWS) < 3).then(pl.lit("new")).otherwise(pl.col("item").cast(pl.String))
        )
        history = self.pairs.unique("item", maintain_order=True).head(HISTORY).select("item", self.value)
        self.history = {str(item): value for item, value in history.iter_rows()}
        for name, table in {"pairs": self.pairs, "new": self.new, "history": history}.items():
            table.write_csv(folder / f"{name}.csv")

    def file(self, spec):
        return self.folder / f"{spec}.penchant"


def through_python(spec, asked):
    name, *assignments = spec.split(",")
    settings, fitted = penchant.model(name, **dict(each.split("=") for each in assignments)), []
    figures = {"fit": milliseconds(lambda: fitted.append(settings.fit(asked.data)))}
    if not fitted:
        return figures
    file, user, item = asked.file(spec), asked.user, asked.item
    figures |= {"save": milliseconds(partial(fitted[-1].save, file)), "load": milliseconds(lambda: penchant.load(file))}
    model = penchant.load(file)
    calls = {
        "load and list": lambda: penchant.load(file).recommend(user),
        "load and similar": lambda: penchant.load(file).similar(item),
        "list": lambda: model.recommend(user),
        "1,000 lists": lambda: model.recommend(asked.users),
        "history": lambda: model.recommend(history=asked.history),
        "reasons": lambda: model.recommend(user, explain=True),
        "diverse": lambda: model.recommend(user, diversity=0.3),
        "predict": lambda: model.predict(user, item),
        "100,000 pairs": lambda: model.predict(asked.pairs),
        "explain": lambda: model.explain(user, item),
        "similar": lambda: model.similar(item),
        "similar users": lambda: model.similar_users(user),
        "together": lambda: model.bought_together(item),
        "audience": lambda: model.audience(item),
        "fold in": lambda: model.fold_in(asked.new),
        "update": lambda: model.update(asked.new),
        "export": lambda: model.export(asked.folder / "export"),
    }
    return figures | {question: milliseconds(call) for question, call in calls.items()}


def bounds_in_python(asked):
    """With 64 factors, bare positions and no filters."""
    data, rng, file = asked.data, np.random.default_rng(0), asked.folder / "bytes"
    users, items = (rng.random((size, 64), np.float32) for size in data.shape)
    some_users, some_items = (rng.integers(size, size=PAIRS) for size in data.shape)
    content = bytes(5 * len(data) + users.nbytes + items.nbytes)

    def write():
        with file.open("wb") as stream:
            stream.write(content)
            os.fsync(stream.fileno())

    calls = {
        "save": write,
        "load": file.read_bytes,
        "list": lambda: np.argpartition(items @ users[0], -10),
        "1,000 lists": lambda: np.argpartition(users[:MANY_USERS] @ items.T, -10),
        "100,000 pairs": lambda: np.einsum("ij,ij->i", users[some_users], items[some_items]),
        "audience": lambda: np.argpartition(users @ items[0], -10),
        "update": lambda: bytearray(content),
        "export": lambda: [np.argpartition(block @ items.T, -20) for block in np.array_split(items, 16)],
    }
    return {question: milliseconds(call) for question, call in calls.items()}


def process(folder, *arguments):
    return partial(subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True, cwd=folder)


def through_commands(spec, asked):
    user, item = f"--user {shlex.quote(asked.user)}", f"--item {shlex.quote(asked.item)}"
    commands = {
        "inspect": "inspect",
        "list": f"recommend {user}",
        "history": "recommend --history history.csv --explain",
        "100,000 pairs": "predict pairs.csv -o out.csv",
        "explain": f"explain {user} {item}",
        "similar": f"similar {item}",
        "audience": f"audience {item}",
        "update": "update new.csv -o out.penchant",
    }
    figures = {}
    for question, line in commands.items():
        command, *rest = shlex.split(line)
        run = process(asked.folder, "-m", "penchant", command, asked.file(spec), *rest)
        figures[question] = milliseconds(run, repeat=False)
    return figures


def bounds_in_commands(asked):
    return {"list": milliseconds(process(asked.folder, "-c", "import numba, polars"))}


def through_http(spec, asked):
    user, item = asked.user, asked.item
    feedback = {"user": user, "item": item} | ({"rating": asked.data.scale[1]} if asked.value == "rating" else {})
    began = time.perf_counter()
    with started("penchant", "serve", asked.file(spec), "--feedback", asked.folder / f"{spec}.db") as server:
        connection = http.client.HTTPConnection(LOOPBACK, server.port)

        def ask(path, body=None):
            sent = ("GET", path) if body is None else ("POST", path, json.dumps(body).encode())
            connection.request(*sent, headers={"Content-Type": "application/json"})
            answer = connection.getresponse()
            if (text := answer.read()) and answer.status != 200:
                raise penchant.PenchantError(text)

        ask("/health")
        figures = {"start": 1000 * (time.perf_counter() - began)}
        calls = {
            "health (the bound)": partial(ask, "/health"),
            "list": partial(ask, f"/v1/recommend?user={user}"),
            "reasons": partial(ask, f"/v1/recommend?user={user}&explain=true"),
            "history": partial(ask, "/v1/recommend", {"history": asked.history}),
            "predict": partial(ask, f"/v1/predict?user={user}&item={item}"),
            "explain": partial(ask, f"/v1/explain?user={user}&item={item}"),
            "similar": partial(ask, f"/v1/similar?item={item}"),
            "search": partial(ask, "/v1/search?q=the"),
            "feedback and list": lambda: (ask("/v1/feedback", feedback), ask(f"/v1/recommend?user={user}")),
        }
        return figures | {question: milliseconds(call) for question, call in calls.items()}


INTERFACES = {
    "python": (through_python, bounds_in_python),
    "commands": (through_commands, bounds_in_commands),
    "http": (through_http, None),
}


def rows_for(interface, specs, asked):
    measure, bounds = INTERFACES[interface]
    for spec in specs:
        if interface == "python" or asked.file(spec).exists():
            yield spec, measure(spec, asked)
    if bounds:
        yield "a bound", bounds(asked)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="keeps the models: `python` makes those that the others ask")
    parser.add_argument("--data", help="a file, in place of simulated ratings")
    for size, default in (("ratings", 100_000), ("users", None), ("items", None), ("seed", 11)):
        parser.add_argument(f"--{size}", type=int, default=default)
    parser.add_argument("-m", "--model", action="append", help="NAME[,KEY=VALUE]...; by default every model")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    sizes = {name: getattr(options, name) for name in ("ratings", "users", "items", "seed")}
    data = penchant.read(options.data) if options.data else penchant.simulate(**sizes)
    asked = Questions(options.folder.resolve(), data)
    for interface in options.through:
        print_table(
            f"Milliseconds through {interface}, {data!r}", rows_for(interface, options.model or BUILT_IN, asked)
        )


if __name__ == "__main__":
    main()
