"""Starting Ray on this machine so that it talks to nothing else."""

import os
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def private_ray_environment() -> Iterator[dict[str, str]]:
    """Variables under which Ray's processes stay on loopback, report no usage and ask no cloud who they are.

    Even with reporting off, a head node queries the clouds' metadata addresses unless it finds a launcher's
    configuration in its home folder. It therefore gets a home of its own that has one.
    """
    with TemporaryDirectory(prefix="penchant-ray-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n", encoding="utf-8")
        yield {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "HOME": home,
            "USERPROFILE": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        }


@contextmanager
def environment_of_children(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
