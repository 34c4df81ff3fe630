"""The manual's examples run, page by page and top to bottom, and its links lead somewhere."""

import os
import re
import secrets
import shlex
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import pytest
import uvicorn
from example_files import write_example_files
from typer.main import get_command

from penchant import registry
from penchant.cli import build_app, main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))

NOT_RUN = re.compile(r"^(make|pip|\.ci/run|python benchmarks/\S+)( |$)|--cluster \S+:\d+| movielens-")
"""Installing, benchmarks, a cluster elsewhere, and downloads. Any other line of a `sh` block must run."""
STAND_INS = {"--host": "127.0.0.1", "--ratings": "5000"}
"""Nothing listens beyond loopback, and nothing large is simulated."""


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def command_lines(block):
    return [line for line in block.replace("\\\n", " ").splitlines() if shlex.split(line, comments=True)]


class Shell:
    """Runs commands in this process. A server runs on a thread and a free port, until the next one or the end."""

    def __init__(self, cli, monkeypatch, servers):
        self._cli, self._monkeypatch, self._servers = cli, monkeypatch, servers
        self._port, self._tokens = None, []

    def run(self, line):
        if secret := re.fullmatch(r"export (\w+)=\$\(openssl rand -hex (\d+)\)", line):
            self._monkeypatch.setenv(secret[1], secrets.token_hex(int(secret[2])))
            return
        line = re.sub(r"\b(localhost|host):8000\b", f"127.0.0.1:{self._port}", os.path.expandvars(line))
        stand_ins = STAND_INS | dict(zip(("--token", "--other-token"), self._tokens, strict=False))
        program, *arguments = shlex.split(line, comments=True)
        arguments = [stand_ins.get(before, word) for before, word in pairwise([program, *arguments])]
        if program == "curl":
            assert f"127.0.0.1:{self._port}/" in line, "A curl example must ask the page's own server."
            answer = subprocess.run(
                ["curl", "-q", "--noproxy", "*", "--fail-with-body", *arguments], capture_output=True
            )
            assert answer.returncode == 0, (line, answer.stdout)
            return
        assert program == "penchant", f"No test runs this line: {line}"
        if "serve" in arguments[:2]:
            self._serve(arguments)
        else:
            self._tokens += re.findall(r"^token +(\w+)$", self._cli(*arguments).out, re.MULTILINE)

    def _serve(self, arguments):
        self._servers.close()
        listening = threading.Event()

        class Server(uvicorn.Server):
            async def startup(server, sockets=None):
                await super().startup(sockets)
                self._port = server.config.port
                self._servers.callback(setattr, server, "should_exit", True)
                listening.set()

        self._monkeypatch.setattr(uvicorn, "run", lambda app, **options: Server(uvicorn.Config(app, **options)).run())
        running = self._servers.enter_context(ThreadPoolExecutor(1)).submit(main, [*arguments, "--port", "0"])
        running.add_done_callback(lambda _: listening.set())
        listening.wait()
        assert not running.done(), arguments


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    write_example_files(folder := tmp_path_factory.mktemp("examples"))
    return folder


@pytest.fixture
def shell(example_files, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "page"))
    monkeypatch.setattr(registry, "_registered", {})
    with ExitStack() as servers:
        yield Shell(cli, monkeypatch, servers)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, shell):
    namespace = {"__name__": __name__}
    for language, block in blocks(page):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        for line in command_lines(block) if language == "sh" else ():
            if not NOT_RUN.search(line) and ("--cluster" not in line or find_spec("ray")):
                shell.run(line)


@every_page
def test_commands_in_the_text_and_those_not_run_exist(page):
    quoted = re.findall(r"`(penchant [^`]+)`", text_of(page))
    typed = [line for language, block in blocks(page) if language == "sh" for line in command_lines(block)]
    for line in (line for line in quoted + typed if line.startswith("penchant ")):
        command, rest = get_command(build_app(line.split()[1])), shlex.split(line, comments=True)[1:]
        while hasattr(command, "commands") and rest and not rest[0].startswith("-"):
            command = command.commands[rest.pop(0)]
        known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.partition("=")[0] for word in rest if re.match("--?[a-z]", word)} <= known | {"--help"}, line


def anchors(page):
    headings = re.findall(r"^#+ (.+)", re.sub(r"(?ms)^```.*?^```", "", text_of(page)), re.MULTILINE)
    slugs = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{slug}-{copy}" if (copy := slugs[:place].count(slug)) else slug for place, slug in enumerate(slugs)}


@every_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        linked = {(page.parent / file).resolve() for file in re.findall(r"\]\(([\w./-]+\.md)", text_of(page))}
        reached += {target for target in linked if target.exists()} - set(reached)
    assert set(PAGES) - set(reached) == set()
