"""Sharded training from partitioned Parquet on a Ray cluster of two nodes, both on this machine. Linux only.

Each fit runs in a process of its own, from the folder to the saved model. The columns:

- Difference: the greatest from one machine's predictions, over a million pairs.
- Memory: the peak resident MiB, mapped files included, sampled 20 times a second. The figure in brackets adds the
  pages of Ray's object store that the process touched, which a node's processes share and Ray spills to disk.
- Serialised: the bytes of a sweep's vectors as Ray stores them. Those of the fixed side count once for each node, and
  those being solved count once out and once back.
- Loopback: all that the loopback interface carried during the median sweep, Ray's own messages included. One node is
  the driver's, and what stays there passes through shared memory and is not in this figure. Other programs' traffic
  would be, so run it as: unshare -rn sh -c 'ip link set lo up; python benchmarks/cluster.py FOLDER'
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import penchant
from penchant.cluster.starting import environment_of_children, private_ray_environment
from penchant.models.workers import HERE

MIB = 1 << 20


class Watched(penchant.Cluster):
    """Notes the traffic of each half-sweep, and touches a file halfway."""

    def __init__(self, address, halfway):
        super().__init__(address)
        self.halfway, self.carried = halfway, []

    def sweeper(self, data, rows_of):
        sweep = super().sweeper(data, rows_of)

        def watched(*arguments):
            if len(self.carried) == 9:
                self.halfway.touch()
            before = loopback_bytes()
            sweep(*arguments)
            self.carried.append(loopback_bytes() - before)

        return watched


def loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def drive(name, parts, output, address=None):
    """The process that is measured."""
    with Watched(address, Path(f"{output}.halfway")) if address else nullcontext(HERE) as executor:
        began = time.perf_counter()
        penchant.model(name).fit(parts, executor=executor).save(output)
        figures = {"seconds": time.perf_counter() - began}
    if address:
        for key, halves in (("serialised", executor.bytes_moved), ("loopback", executor.carried)):
            figures[key] = np.median(np.add(halves[:-1:2], halves[1::2]))
        figures["first"] = sum(executor.carried[:2])
    Path(f"{output}.json").write_text(json.dumps(figures))


def resident(process):
    """Bytes without and with shared memory."""
    fields = dict(
        line.split(":") for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if "Rss" in line
    )
    own, files, shared = (1024 * int(fields.get(key, "0").split()[0]) for key in ("RssAnon", "RssFile", "RssShmem"))
    return own + files, own + files + shared


def workers(nodes):
    """Ray's workers under the nodes that this program started, with the task that each is running."""
    for node in nodes.list_all_nodes():
        raylet = node.all_processes["raylet"][0].process.pid
        for child in Path(f"/proc/{raylet}/task/{raylet}/children").read_text().split():
            with suppress(psutil.Error, IndexError):
                if (title := (process := psutil.Process(int(child))).cmdline()[0]).startswith("ray::"):
                    yield process, title


def measured(name, parts, output, nodes=None, kill=False):
    halfway = Path(f"{output}.halfway")
    halfway.unlink(missing_ok=True)
    driver = psutil.Popen(
        [sys.executable, __file__, "--drive", name, parts, output, *([nodes.address] if nodes else [])]
    )
    peaks = {"driver": np.zeros(2), "worker": np.zeros(2)}
    while driver.poll() is None:
        for process, title in [(driver, ""), *(workers(nodes) if nodes else ())]:
            role = "worker" if title else "driver"
            with suppress(OSError, psutil.Error):
                peaks[role] = np.maximum(peaks[role], resident(process))
                if kill and "_improved" in title and halfway.exists():
                    process.kill()
                    kill = False
        time.sleep(0.05)
    if driver.returncode or kill:
        raise SystemExit(f"{name} failed." if driver.returncode else "The fit ended before a worker could be killed.")
    return json.loads(Path(f"{output}.json").read_text()) | peaks


def partitioned(folder, ratings):
    """Simulated ratings in a subfolder for each year, so that a user's rows lie in several files."""
    parts, whole = folder / f"{ratings}-parts", folder / "whole.parquet"
    if not parts.exists():
        subprocess.run(
            [sys.executable, "-m", "penchant", "simulate", "--ratings", str(ratings), "-o", whole], check=True
        )
        rows = pl.scan_parquet(whole).with_columns(year=pl.from_epoch("timestamp").dt.year())
        rows.sink_parquet(pl.PartitionBy(parts, key="year", include_key=False), mkdir=True)
        whole.unlink()
    return parts


def predictions(path):
    model, rng = penchant.load(path), np.random.default_rng(0)
    user, item = (ids.values.gather(rng.integers(len(ids), size=10**6)) for ids in (model.data.users, model.data.items))
    return model.predict(pl.DataFrame({"user": user, "item": item})).to_series(2).to_numpy()


def compare(name, parts, output, nodes):
    expected = None
    for where, options in (("one machine", ()), ("two nodes", (nodes,)), ("two nodes, a worker killed", (nodes, True))):
        row, found = measured(name, parts, output, *options), predictions(output)
        expected = found if expected is None else expected
        driver, worker = (f"{row[role][0] / MIB:.0f} ({row[role][1] / MIB:.0f})" for role in ("driver", "worker"))
        cells = [f"{row['seconds']:.1f}", f"{driver}"]
        if options:
            cells += [worker, f"{np.abs(found - expected).max():.1e}"]
            cells += [f"{row[key] / 1e6:.1f}" for key in ("serialised", "loopback", "first")]
        print(f"| {name} | {where} | {' | '.join(cells + [''] * (7 - len(cells)))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="keeps the data between runs")
    parser.add_argument("--millions", type=float, default=10)
    parser.add_argument("-m", "--model", action="append", choices=["als", "implicit-als"])
    parser.add_argument("--store", type=int, default=2048, help="MiB of each node's object store; Ray spills the rest")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    parts = partitioned(options.folder, round(options.millions * 1e6))
    print(
        "| Model | Where | Seconds | Driver, MiB | Largest worker, MiB | Difference | Serialised MB a sweep "
        f"| Loopback MB a sweep | The same, first sweep and cutting |\n{'|---' * 9}|"
    )
    with private_ray_environment() as variables, environment_of_children(variables):
        from ray.cluster_utils import Cluster as Nodes

        nodes = Nodes()
        try:
            for _ in range(2):
                nodes.add_node(num_cpus=1, include_dashboard=False, object_store_memory=options.store * MIB)
            for name in options.model or ["als", "implicit-als"]:
                compare(name, parts, options.folder / "model.penchant", nodes)
        finally:
            nodes.shutdown()


if __name__ == "__main__":
    drive(*sys.argv[2:]) if sys.argv[1:2] == ["--drive"] else main()
