"""What `-o` may name. Every command checks it here, before any work."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from penchant.errors import SettingError
from penchant.files import check_writable

_WRITTEN = {"MODEL": "model", "INDEX": "text index", "PREPARED": "prepared data"}
"""What a command writes, by the name that its help gives to `-o`. Any other writes results."""
_READ = {"DATA", "FILE", "PAIRS", "DOCS", "LOG"}
"""Likewise, the names of what a command reads and does not write back."""
_TABLES = (".csv", ".tsv", ".txt", ".dat", ".json", ".jsonl", ".parquet", ".gz", ".zip", ".xlsx", ".xls", ".ods")
_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".feather", ".arrow", ".parquet.gz")


class GuardedCommand(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        if output := ctx.params.get("output"):
            shown = {each.name: (each.metavar or "").strip("[]") for each in self.params}
            read = [ctx.params[name] for name in shown if name != "output" and _READ & set(shown[name].split("|"))]
            sources = (source for given in read for source in (given if isinstance(given, list | tuple) else [given]))
            check_output(Path(output), sources, writes=_WRITTEN.get(shown["output"]))
        return super().invoke(ctx)


def check_output(output: Path, sources: Iterable[Any] = (), *, writes: str | None = None) -> None:
    """Refuse a file that cannot be written, that is one of the sources, or that holds something of another kind."""
    target = check_writable(output)
    if not writes and target.name.lower().endswith(_NOT_WRITTEN):
        raise SettingError(
            f"Cannot write a file such as {target.name}. End it in .csv, .tsv, .json, .jsonl or .parquet."
        )
    if not target.is_file():
        return
    if _is_among(target, sources):
        raise SettingError(f"{output} is read by this command, and would be lost. Give -o another name.")
    if (holds := _contents(target)) not in (None, writes or "table"):
        raise SettingError(f"Writing to {output} would destroy the {holds} in it. Give -o another name.")


def _contents(file: Path) -> str | None:
    from penchant import storage

    if not file.stat().st_size:
        return None
    with file.open("rb") as stream:
        if stream.read(15) == b"SQLite format 3":
            return "database"
    return storage.contents(file) or ("table" if file.name.lower().endswith(_TABLES) else None)


def _is_among(file: Path, sources: Iterable[Any]) -> bool:
    for source in filter(None, sources):
        # A source may be a URL, a public set's name or a list of ids.
        with suppress(OSError):
            if Path(source).expanduser().samefile(file):
                return True
    return False
