"""Starting Ray on this machine so that it talks to nothing else, or joining a cluster that runs."""

import atexit
import logging
import os
import secrets
import site
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from penchant.errors import PenchantError
from penchant.threads import available_cores

_SECONDS_TO_ANSWER = 5


@contextmanager
def connected(address: str) -> Iterator[None]:
    with ExitStack() as exits:
        variables, options = {"RAY_USAGE_STATS_ENABLED": "0"}, {}
        if address == "local":
            variables = exits.enter_context(private_ray_environment())
            options = {"num_cpus": available_cores(), "include_dashboard": False}
        elif address != "auto":
            _check_listening(address)
        import ray

        exits.enter_context(_troubles_on_stderr())
        with environment_of_children(variables):
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise PenchantError(f"Cannot use the Ray cluster at {address}: {error}") from error
        exits.callback(ray.shutdown)
        yield


@contextmanager
def private_ray_environment() -> Iterator[dict[str, str]]:
    """Variables under which Ray's processes stay on loopback, report no usage and ask no cloud who they are.

    Even with reporting off, a head node queries the clouds' metadata addresses unless it finds a launcher's
    configuration in its home folder. It therefore gets a home of its own that has one.
    """
    from ray._private import ray_constants

    # This process read its variable for loopback when it imported Ray, and no argument of `init` stands in for it.
    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "HOME": _private_home().name,
            "USERPROFILE": _private_home().name,
            "PYTHONUSERBASE": site.getuserbase(),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        }
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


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


@cache
def _private_home() -> TemporaryDirectory[str]:
    """One for the life of the process, since Ray remembers the token that it finds there and uses it again."""
    home = TemporaryDirectory(prefix="penchant-ray-")
    atexit.register(home.cleanup)
    Path(home.name, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n", encoding="utf-8")
    # Ray would make one too, but announce it.
    token = Path(home.name, ".ray", "auth_token")
    token.parent.mkdir(0o700)
    token.touch(0o600)
    token.write_text(secrets.token_hex(32), encoding="utf-8")
    return home


@contextmanager
def _troubles_on_stderr() -> Iterator[None]:
    """Ray tells of a lost worker on standard output, whatever its options, and that may be in the middle of a table."""
    from ray._private import worker

    usual = worker.print_to_stdstream
    worker.print_to_stdstream = lambda message, *rest, **named: usual(message | {"is_err": True}, *rest, **named)
    try:
        yield
    finally:
        worker.print_to_stdstream = usual


def _check_listening(address: str) -> None:
    """Ray itself tries a wrong address for minutes."""
    advice = "Give local, or the HOST:PORT that `ray start --head` printed."
    try:
        parts = urlsplit(address if str(address).startswith("ray://") else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), _SECONDS_TO_ANSWER).close()
    except ValueError:
        raise PenchantError(f"{address!r} is not the address of a cluster. {advice}") from None
    except OSError as error:
        raise PenchantError(f"No Ray cluster answers at {address} ({error.strerror or error}). {advice}") from None
