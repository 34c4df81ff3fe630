"""Which files of a folder or zip hold the ratings, and which describe the items and users."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import IO
from urllib.parse import unquote

from penchant.data.readers import limits
from penchant.data.readers.streams import File
from penchant.errors import DataError

SIMULATED_MARKER = "SIMULATED.txt"
_TABLE = r"\.(csv|tsv|dat|txt|parquet|jsonl|ndjson|json|xlsx|arrow|feather)(\.gz|\.bz2|\.xz|\.zst)?"
_ROWS = (
    rf"ratings?{_TABLE}",
    r"u\.data",
    rf"combined_data_\d+(\.\w+)?{_TABLE}",
    rf"mv_\d+{_TABLE}",
    rf"(user_artists|bx-book-ratings|interactions|orders|purchases|transactions|plays){_TABLE}",
    rf"train{_TABLE}",
)
_PART = re.compile(rf"(part|data|chunk)?[-_]?\d[\w.-]*{_TABLE}|.*\.parquet")
_ITEMS = (rf"(movies?|movie_titles|items|products|artists|catalog|catalogue|bx-books){_TABLE}", r"u\.item")
_LINKS = (rf"links?{_TABLE}",)
_USERS = (rf"(users|bx-users){_TABLE}", r"u\.user")
_MOST_FILES = 100_000


@dataclass(frozen=True)
class Folder:
    name: str
    files: list[File]

    @classmethod
    def at(cls, path: Path) -> Folder:
        found = list(islice(path.rglob("*"), _MOST_FILES + 1))
        if len(found) > _MOST_FILES:
            raise DataError(
                f"{path} holds more than {_MOST_FILES:,} files, which is the limit. Name a folder within it."
            )
        wanted = (each for each in found if _is_shown(each.relative_to(path)) and each.is_file())
        return cls(str(path), [File.at(each) for each in sorted(wanted)])

    @classmethod
    def zipped(cls, file: File) -> Folder:
        try:
            with file.open() as stream:
                archive = zipfile.ZipFile(file.path or io.BytesIO(stream.read()))
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise DataError(f"{file.name} is damaged or cut short, and cannot be unpacked. Copy it again.") from error
        members = [each for each in archive.infolist() if not each.is_dir() and _is_shown(PurePath(each.filename))]
        limits.check_unpacking(file.name, file.size, sum(each.file_size for each in members))
        files = []
        for member in sorted(members, key=lambda each: each.filename):
            name, share = f"{file.name}/{member.filename}", member.compress_size / max(member.file_size, 1)
            files.append(File(name, partial(_member, archive, member), member.file_size, zipped_share=share))
        return cls(file.name, files)

    @property
    def is_workbook(self) -> bool:
        return any(file.base_name in ("[content_types].xml", "content.xml") for file in self.files)

    @property
    def simulated(self) -> bool:
        return any(file.base_name == SIMULATED_MARKER.lower() for file in self.files)

    @property
    def rows(self) -> list[File]:
        """The files that together hold the ratings or purchases."""
        tables = [
            file for file in self.files if re.fullmatch(rf"(?!readme|licen[cs]e|simul).*{_TABLE}", file.base_name)
        ]
        if found := [file for file in tables if partition_of(file, self.name)] or self._matching(_ROWS):
            return found
        described = [*self.items, *self.users]
        tables = [file for file in tables if file not in described] or tables or self.files
        if len(tables) == 1 or (tables and all(_PART.fullmatch(file.base_name) for file in tables)):
            return tables
        names = ", ".join(PurePath(file.name).name for file in tables[:8]) or "no files"
        raise DataError(f"Cannot tell which file in {self.name} holds the data ({names}). Name the file itself.")

    @property
    def items(self) -> list[File]:
        catalogue = self._matching(_ITEMS)[:1]
        return catalogue + self._matching(_LINKS)[:1] if catalogue else []

    @property
    def users(self) -> list[File]:
        return self._matching(_USERS)[:1]

    def _matching(self, patterns: tuple[str, ...]) -> list[File]:
        """The files that fit the first pattern that any does."""
        names = [file.base_name for file in self.files]
        for pattern in map(re.compile, patterns):
            if found := [file for file, name in zip(self.files, names, strict=True) if pattern.fullmatch(name)]:
                return found if len(found) == 1 or r"\d" in pattern.pattern else self._refuse(found)
        return []

    def _refuse(self, rivals: list[File]) -> list[File]:
        raise DataError(f"{self.name} holds both {rivals[0].name} and {rivals[1].name}. Name the one to read.")


def partition_of(file: File, folder: str) -> dict[str, str | None]:
    """The columns that subfolders such as `date=2024-01-31` stand for."""
    pairs = (name.partition("=") for name in PurePath(file.name.removeprefix(folder)).parts[:-1])
    return {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, sign, value in pairs if sign
    }


def _is_shown(path: PurePath) -> bool:
    return not any(part.startswith((".", "_")) for part in path.parts)


@contextmanager
def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    try:
        stream = archive.open(member)
    except (RuntimeError, ValueError) as error:
        raise DataError(f"{member.filename} has a password or is packed in an unusual way. Unpack it first.") from error
    with stream:
        yield stream
