"""Measure `penchant serve` from loopback: its throughput beside an empty route's, and its latency for one client.

    python benchmarks/serving.py ml-1m/ratings.dat

It starts each server itself, on a free port, and stops it afterwards. Run it on a quiet machine with two cores or more.
"""

import argparse
import json
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from urllib.parse import quote

import numpy as np
import psutil
from fastapi import FastAPI

import penchant
from penchant.web.server import LOOPBACK, free_port

CONNECTIONS = 16
ROUNDS = 3
HISTORY_LENGTH = 20
USERS_WITH_FEEDBACK = 300

empty_app = FastAPI()


@empty_app.get("/")
async def empty():
    return {}


@dataclass
class Server:
    process: psutil.Process
    port: int

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])


@contextmanager
def started(*arguments: object) -> Iterator[Server]:
    port = free_port(LOOPBACK, 0)
    command = [sys.executable, "-m", *map(str, arguments), "--port", str(port)]
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None:
                with suppress(ConnectionRefusedError), socket.create_connection((LOOPBACK, port)):
                    break
                time.sleep(0.1)
            yield Server(psutil.Process(process.pid), port)
        finally:
            process.terminate()


def get(path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def post(path: str, content: object) -> bytes:
    body = json.dumps(content).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


def read_answer(connection: socket.socket) -> None:
    answer = b""
    while chunk := connection.recv(1 << 16):
        answer += chunk
        head, separator, body = answer.partition(b"\r\n\r\n")
        if separator and len(body) >= int(head.partition(b"content-length: ")[2].partition(b"\r")[0]):
            break
    if not answer.startswith(b"HTTP/1.1 200"):
        raise SystemExit(f"A request failed: {answer!r}")


def throughput(server: Server, requests: list[bytes], seconds: float) -> tuple[float, float]:
    """Requests a second, with one always waiting on each connection, and the server's microseconds of CPU for each."""
    upcoming, answered = cycle(requests), 0
    with ExitStack() as stack, selectors.DefaultSelector() as waiting:
        for _ in range(CONNECTIONS):
            connection = stack.enter_context(socket.create_connection((LOOPBACK, server.port), timeout=60))
            waiting.register(connection, selectors.EVENT_READ, connection)
            connection.sendall(next(upcoming))
        began, used = time.perf_counter(), server.cpu_seconds()
        while (elapsed := time.perf_counter() - began) < seconds or not answered:
            for key, _ in waiting.select(1):
                read_answer(key.data)
                key.data.sendall(next(upcoming))
                answered += 1
        return answered / elapsed, 1e6 * (server.cpu_seconds() - used) / answered


def report_latency(label: str, server: Server, requests: list[bytes]) -> None:
    taken, used = [], server.cpu_seconds()
    with socket.create_connection((LOOPBACK, server.port), timeout=60) as connection:
        for request in requests:
            began = time.perf_counter()
            connection.sendall(request)
            read_answer(connection)
            taken.append(1000 * (time.perf_counter() - began))
    median, worst = np.percentile(taken, [50, 99])
    cpu = 1000 * (server.cpu_seconds() - used) / len(requests)
    print(f"{label:<44} median {median:6.2f} ms   p99 {worst:6.2f} ms   server CPU {cpu:5.2f} ms")


def report_throughput(label: str, server: Server, requests: list[bytes], seconds: float) -> None:
    quiet = ["--log-level", "warning", "--no-access-log"]
    with started("uvicorn", "--app-dir", Path(__file__).parent, f"{Path(__file__).stem}:empty_app", *quiet) as bare:
        rounds = [[throughput(bare, [get("/")], seconds), throughput(server, requests, seconds)] for _ in range(ROUNDS)]
    (empty_rate, empty_cpu), (rate, cpu) = np.median(rounds, axis=0)
    print(f"{'an empty async route':<44} {empty_rate:8,.0f} a second   server CPU {empty_cpu:4.0f} us")
    print(f"{label:<44} {rate:8,.0f} a second   server CPU {cpu:4.0f} us   {rate / empty_rate:.2f} of the empty route")


def measure(file: Path, folder: Path, count: int, seconds: float) -> None:
    model, rng = penchant.load(file), np.random.default_rng(0)
    data, name = model.data, model.model.name
    users = rng.choice(data.users.text.to_numpy(), count).tolist()
    lists = [get(f"/v1/recommend?user={quote(user)}&n=10") for user in users]

    def history(length: int) -> dict[str, float]:
        items = rng.choice(data.items.text.to_numpy(), length, replace=False, p=data.item_counts / len(data))
        return dict(zip(items.tolist(), rng.choice(data.values.levels, length).tolist(), strict=True))

    fed = [
        post("/v1/feedback", {"user": user, "item": item, "rating": rating})
        for user in users[:USERS_WITH_FEEDBACK]
        for item, rating in history(1).items()
    ]
    visitors = [post("/v1/recommend", {"history": history(HISTORY_LENGTH)}) for _ in range(count)]
    with started("penchant", "serve", file, "--feedback", folder / f"{file.stem}.db") as server:
        report_latency(f"{name}: a user's list", server, lists)
        report_latency(f"{name}: a new person's history of {HISTORY_LENGTH}", server, visitors)
        report_latency(f"{name}: storing feedback", server, fed)
        report_latency(f"{name}: the first list after feedback", server, lists[:USERS_WITH_FEEDBACK])
        report_throughput(f"{name}: users' lists, with feedback on", server, lists, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, help="ratings to train svd and auto on, or .penchant models")
    parser.add_argument("--requests", type=int, default=2000, help="for each latency")
    parser.add_argument("--seconds", type=float, default=3, help=f"for each of the {ROUNDS} rounds of throughput")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for file in options.files:
            if file.suffix == ".penchant":
                measure(file, folder, options.requests, options.seconds)
                continue
            for name in ("svd", "auto"):
                penchant.model(name).fit(file).save(folder / f"{name}.penchant")
                measure(folder / f"{name}.penchant", folder, options.requests, options.seconds)


if __name__ == "__main__":
    main()
