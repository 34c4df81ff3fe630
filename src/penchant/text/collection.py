"""Documents or queries from wherever they are: a folder, a table, a SMART file, plain lines or a matrix of counts."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from penchant.data.ids import Ids, id_text, id_texts
from penchant.data.readers import names
from penchant.data.readers.header import is_numeric
from penchant.data.readers.id_columns import ids_in
from penchant.data.readers.matrices import Matrix, matrix_of, read_matrix
from penchant.data.readers.names import find_column, plain
from penchant.data.readers.parts import Hints, Part, column_names, shortened
from penchant.data.readers.streams import File
from penchant.data.readers.tables import whole_table
from penchant.data.readers.texts import plain_text, rereadable
from penchant.errors import DataError, did_you_mean
from penchant.reporting import counted, notice, tracked
from penchant.sparse import Sparse

_TEXTS = ("text", "content", "contents", "body", "abstract", *names.DESCRIPTION, "summary", "review", "question")
_IDS = ("id", "docid", "documentid", "docno", "queryid", "qid", "document", "doc", "query", *names.ITEM, "file")
_TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".rst", ".tex", ".org", ".log")
_PLAIN_SUFFIXES = (".txt", ".text", ".md", ".qry", "")
_SMART_START = re.compile(r"\s*\.I[ \t]+\S+\s*\n\.[A-Z]\b")
_SMART_RECORD = re.compile(r"^\.I[ \t]+(\S+)[ \t]*$", re.MULTILINE)
_SMART_FIELD = re.compile(r"^\.([A-Z])[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class Collection:
    ids: pl.Series | None
    """None where the source gives none, and its documents are simply numbered."""
    words: pl.Series
    """Each document's text or, beside `counts`, each column's term."""
    titles: pl.Series | None = None
    counts: Sparse | None = None

    def numbered(self, first: int = 1) -> Ids:
        if self.ids is None:
            count = self.counts.shape[0] if self.counts else len(self.words)
            return Ids(pl.int_range(first, first + count, eager=True).cast(pl.String).rename("id"))
        if self.ids.has_nulls():
            raise DataError(f"Document {self.ids.is_null().arg_true()[0] + 1:,} has no id. Give each one.")
        if len(repeated := self.ids.filter(self.ids.is_duplicated())):
            raise DataError(f"The id {shortened(repeated[0])} comes more than once. Give each text its own.")
        return Ids(self.ids.rename("id"))


def read_collection(
    source: Any, *, text_column: str | None = None, id_column: str | None = None, terms: Sequence[str] | None = None
) -> Collection:
    if isinstance(source, str | os.PathLike) and os.path.isdir(path := Path(source).expanduser()):  # noqa: PTH112
        return _from_folder(path)
    if isinstance(source, Mapping) and all(isinstance(text, str) for text in source.values()):
        return Collection(_series(map(id_text, source)), _series(source.values()))
    if isinstance(source, list | tuple | pl.Series) and all(isinstance(text, str | None) for text in source):
        return Collection(None, _series(source))
    if terms is not None or hasattr(source, "tocsr") or (isinstance(source, np.ndarray) and source.ndim == 2):
        return _from_counts(source, None, terms)
    source = rereadable(source)
    if isinstance(source, File) and (text := plain_text(source)) is not None:
        if _SMART_START.match(text):
            return _from_smart(text)
        if not (text_column or id_column) and (lines := _from_lines(text, source)) is not None:
            return lines
    table = whole_table(
        source, Hints(names=(*_TEXTS, *_IDS, *filter(None, (text_column, id_column))), free_text_last=True)
    )
    for skipped in table.notices:
        notice(skipped)
    if text_column is None and _is_counts(table.frame):
        return _from_matrix(matrix_of(table) if table.headed else read_matrix(source))
    return _from_table(_with_header(table), text_column, id_column)


def one_more_file(source: Any, known: Ids) -> Collection | None:
    """Where the known documents are a folder's files, a further text file is one document, and not one a line."""
    if not isinstance(source, str | os.PathLike) or not (path := Path(source).expanduser()).is_file():
        return None
    if not all(_suffix(name) and _is_text_file(name) for name in (path, Path(known.text[0]))):
        return None
    if (text := plain_text(File.at(path), is_document=True)) is None or _SMART_START.match(text):
        return None
    endings = ("/".join(path.parts[first:]) for first in range(len(path.parts)))
    name = next((ending for ending in endings if known.position(ending) >= 0), path.name)
    return Collection(_series([name]), _series([text]))


def _suffix(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).suffix.lower()


def _is_text_file(path: Path) -> bool:
    return _suffix(path) in _TEXT_SUFFIXES


def _series(texts: Any) -> pl.Series:
    return pl.Series(list(texts), dtype=pl.String)


def _from_folder(folder: Path) -> Collection:
    paths = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    paths = [path for path in paths if not any(part.startswith(".") for part in path.parts)]
    texts, skipped = {}, []
    for path in tracked(paths, f"reading {folder.name}"):
        text = None
        if _is_text_file(path) or _suffix(path)[1:].isdigit():
            with suppress(DataError):
                text = plain_text(File.at(folder / path), is_document=True)
        if text is None:
            skipped.append(path.as_posix())
        else:
            texts[path.as_posix()] = text
    if not texts:
        raise DataError(f"{folder} holds no text files (.txt, .md and the like). For a table or a SMART file, name it.")
    if skipped:
        notice(f"Skipped {counted(len(skipped), 'file')} of other kinds than plain text, such as {skipped[0]}.")
    return Collection(_series(texts), _series(texts.values()))


def _from_smart(text: str) -> Collection:
    """The title, the words and the keywords. Authors, sources and cross-references say nothing of the subject."""
    _, *pieces = _SMART_RECORD.split(text)
    texts, titles = [], []
    for record in pieces[1::2]:
        _, *parts = _SMART_FIELD.split(record)
        fields = list(zip(parts[::2], parts[1::2], strict=True))
        texts.append("\n".join(words for name, words in fields if name in "TWK"))
        titles.append(" ".join(dict(fields).get("T", "").split()) or None)
    ids = [name.lstrip("0") or "0" if name.isdigit() else name for name in pieces[::2]]
    return Collection(_series(ids), _series(texts), _series(titles) if any(titles) else None)


def _from_lines(text: str, file: File) -> Collection | None:
    """A text on each line, after its id and a tab if it has one. None where the file is a table."""
    lines = [line for line in text.split("\n") if line.strip()]
    cells = re.split(r"[,;\t|]", lines[0][:10_000].replace('"', "")) if lines else []
    is_headed = len(cells) > 0 and sum(plain(cell) in (*_TEXTS, *_IDS) for cell in cells) >= min(2, len(cells))
    if not lines or is_headed or lines[0].lstrip().startswith(("{", "[{")) or text.lstrip().startswith("[\n"):
        return None
    if all(re.fullmatch(r"[^\t]{1,100}\t[^\t]*[^\W\d][^\t]*", line) for line in lines):
        ids, texts = zip(*(line.split("\t") for line in lines), strict=True)
        return Collection(_series(map(str.strip, ids)), _series(texts))
    is_table = all(re.match(r"\S+[,;\t|]\S", line) for line in lines[:50])
    words = re.split(r"[\s,;|]+", lines[-1].strip())
    is_counts = len(words) > 2 and all(map(is_numeric, words[1:]))
    is_plain = _suffix(Path(file.base_name)) in _PLAIN_SUFFIXES
    return Collection(None, _series(lines)) if is_plain and not is_table and not is_counts else None


def _is_counts(frame: pl.DataFrame) -> bool:
    if frame.width < 3 or frame.is_empty() or any(dtype.is_nested() for dtype in frame.dtypes):
        return False
    sample = frame.head(50).cast(pl.String)
    is_prose = (sample.to_series().str.count_matches(" ") >= 5).any()
    cells = pl.concat(sample[min(1, len(sample) - 1) :, 1:]).drop_nulls()
    return (
        not is_prose and not find_column(frame.columns[:1], _TEXTS) and sum(map(is_numeric, cells)) > 0.9 * len(cells)
    )


def _from_matrix(matrix: Matrix) -> Collection:
    counts = np.nan_to_num(matrix.values)
    if matrix.corner in ("term", "terms", "word", "words"):
        return _from_counts(counts.T, _series(matrix.columns), matrix.rows)
    return _from_counts(counts, _series(matrix.rows), matrix.columns)


def _from_counts(source: Any, ids: pl.Series | None, terms: Sequence[str] | None) -> Collection:
    from scipy.sparse import csr_array

    try:
        matrix = csr_array(
            source if hasattr(source, "tocsr") else np.asarray(source, np.float32), dtype=np.float32, copy=True
        )
    except TypeError, ValueError:
        raise DataError(
            "With terms, give a matrix of counts: a row for each document, a column for each term."
        ) from None
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if matrix.ndim != 2 or not np.isfinite(matrix.data).all() or (matrix.data < 0).any():
        raise DataError("Counts of terms must be a matrix of numbers, none of them negative or infinite.")
    labels = _series(map(str, range(matrix.shape[1]) if terms is None else terms))
    if labels.n_unique() != matrix.shape[1] or len(labels) != matrix.shape[1]:
        raise DataError(f"Give one distinct term for each of the matrix's {counted(matrix.shape[1], 'column')}.")
    return Collection(ids, labels.rename("id"), counts=Sparse.from_scipy(matrix))


def _with_header(table: Part) -> Part:
    """A first row of single words above rows of prose is a header, whatever the words."""
    if table.headed or not table.from_file or len(table.frame) < 2:
        return table
    first, below = table.frame.row(0), table.frame[1:50].cast(pl.String)
    is_prose = any((column.str.count_matches(" ") >= 3).sum() > len(below) / 2 for column in below)
    if not is_prose or not all(re.fullmatch(r"[^\W\d]\S*", str(cell)) for cell in first):
        return table
    frame = table.frame.rename(dict(zip(table.frame.columns, column_names(first), strict=True)))
    return replace(table, frame=frame, headed=True).keep(pl.int_range(len(frame), eager=True) > 0)


def _from_table(table: Part, text_column: str | None, id_column: str | None) -> Collection:
    frame = table.frame
    texts = [name for name, dtype in frame.schema.items() if dtype in (pl.String, pl.Categorical)]
    key = _named(table, id_column, "id")
    body = _named(table, text_column, "text") or find_column(texts, _TEXTS)
    if body is None and (others := [name for name in texts if name != key]):
        body = max(others, key=lambda name: frame[name].cast(pl.String).str.count_matches(r"\pL").sum())
    if body is None or frame[body].dtype.is_nested():
        raise DataError(f"{table.source} has no column of text. Name one with --text-column.")
    free = [name for name in frame.columns if name != body]
    title = find_column([name for name in texts if name != body], names.TITLE)
    key = key or find_column(free, _IDS)
    if key is None and free and free[0] == frame.columns[0] and frame[free[0]].is_unique().all():
        key = free[0] if free[0] != title else None
    ids = None if key is None else ids_in(table, key) if table.from_file else frame[key]
    words = id_texts(frame[body]).fill_null("")
    if title is None:
        return Collection(ids, words)
    titles = frame[title].cast(pl.String)
    return Collection(ids, words if text_column else titles.fill_null("") + "\n" + words, titles)


def _named(table: Part, wanted: str | None, role: str) -> str | None:
    columns = table.frame.columns
    if wanted is None or wanted in columns:
        return wanted
    if found := find_column(columns, (plain(wanted), f"column{wanted}")):
        return found
    raise DataError(f"--{role}-column: {table.source} has no column {wanted!r}. {did_you_mean(wanted, columns[:30])}")
