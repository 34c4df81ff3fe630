"""Tables that describe items or users."""

import re
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from penchant.data.catalogue import Catalogue
from penchant.data.readers import names
from penchant.data.readers.folders import Folder
from penchant.data.readers.id_columns import clean_ids, ids_in
from penchant.data.readers.names import find_column, plain
from penchant.data.readers.numbers import MISSING, parse_numbers, tidy_text
from penchant.data.readers.parts import Hints, Part, shortened
from penchant.data.readers.tables import resolved, whole_table
from penchant.errors import DataError
from penchant.reporting import counted

Subject = Literal["item", "user"]

_FLAGGED_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical "
    "Mystery Romance Sci-Fi Thriller War Western"
)
_NO_GENRE = ("", "(no genres listed)", "unknown", "\\N")
_YEAR_IN_TITLE = r"\(((?:18|19|20)\d\d)(?:[-\u2013]\d*)?\)\s*(?:\(\w+\)\s*)?$"
_NAMED_GENRE = r"""['"]name['"]: ?['"]([^}]*?)['"]\s*[,}]"""
"""As in `[{"id": 16, "name": "Animation"}]`."""
_CODE = re.compile(r"(id|code|zip|isbn|sku|ean|upc|phone|occupation)$")


def read_catalogue(source: Any, subject: Subject, notices: list[str]) -> Catalogue | None:
    """From a table, a folder that holds one, a mapping of ids to titles, or a list of these, the last of which wins."""
    if source is None or isinstance(source, Catalogue):
        return source
    if isinstance(source, dict) and all(isinstance(title, str) for title in source.values()):
        source = pl.DataFrame({"id": list(map(str, source)), "title": list(source.values())})
    source = resolved(source)
    if isinstance(source, Folder):
        source = (source.items if subject == "item" else source.users) or source.rows
    if isinstance(source, list) and not any(isinstance(each, tuple | list | dict) for each in source):
        catalogue = None
        for later in (read_catalogue(each, subject, notices) for each in source):
            catalogue = catalogue.overlaid(later) if catalogue else later
        return catalogue
    table = whole_table(source, Hints(free_text_last=True))
    notices += table.notices
    frame = _with_usual_names(table, subject) if table.headed else _with_known_layout(table, subject)
    frame = frame.with_columns(ids_in(replace(table, frame=frame), "id"))
    distinct = frame.drop_nulls("id").unique("id", keep="last", maintain_order=True)
    if skipped := len(frame) - len(distinct):
        notices.append(f"Skipped {counted(skipped, 'row')} of {table.source} with no id, or with one that comes again.")
    if distinct.is_empty():
        raise DataError(f"{table.source} describes no {subject}s: it has no rows with an id.")
    described = ("id", "title", "description", "genres", "year")
    return catalogue_of(distinct.with_columns(_typed(each, table) for each in distinct if each.name not in described))


def catalogue_of(frame: pl.DataFrame) -> Catalogue:
    """From distinct `id`s and any of `title`, `description`, `genres` and `year`, as written, among other columns."""
    columns = {"id": frame["id"]}
    for column in frame.drop("id"):
        if column.dtype in (pl.Object, pl.Binary) or column.null_count() == len(column):
            continue
        if column.name == "genres":
            columns["genres"] = _genres(column)
        elif column.name == "year" and not column.dtype.is_nested():
            columns["year"] = column.cast(pl.String).str.extract(r"\b(\d{4})\b").cast(pl.Int32, strict=False)
        elif column.name in ("title", "description") and not column.dtype.is_nested():
            columns[column.name] = tidy_text(column)
        elif column.dtype != pl.String or not column.drop_nulls().head(100).str.contains("^https?://").all():
            columns[column.name] = column
    if "title" in columns:
        in_title = columns["title"].str.extract(_YEAR_IN_TITLE).cast(pl.Int32, strict=False)
        if in_title.count() > len(in_title) / 10:
            columns["year"] = columns.get("year", in_title).fill_null(in_title)
    return Catalogue(pl.DataFrame(columns).rechunk())


def _with_usual_names(table: Part, subject: Subject) -> pl.DataFrame:
    frame = table.frame
    columns = [name for name in frame.columns if name != "simulated"]
    own = names.ITEM if subject == "item" else names.USER
    # A bare `product` or `movie` beside a column `id` is a title.
    key = find_column(columns, (*(name for name in own if name.endswith("id")), "id", *own, "code", "const", "tconst"))
    title = find_column([name for name in columns if name != key], (*names.TITLE, "product", "item", "movie"))
    key = key or title
    if key is None:
        raise DataError(
            f"Cannot tell which column of {table.source} holds the {subject}s' ids. It has "
            f"{', '.join(map(shortened, columns[:12]))}. Name that column {subject} or id."
        )
    description = find_column(columns, names.DESCRIPTION)
    usual = {
        "id": key,
        "title": title or description,
        "description": description if title else None,
        "genres": find_column(columns, names.GENRES),
        "year": find_column(columns, names.YEAR),
    }
    usual = {name: column for name, column in usual.items() if column and (subject == "item" or name == "id")}
    others = [name for name in columns if name not in usual.values() and name not in usual]
    return frame.select(*(pl.col(column).alias(name) for name, column in usual.items() if column), *others)


def _with_known_layout(table: Part, subject: Subject) -> pl.DataFrame:
    """With no header: the layouts of MovieLens and the Prize, or else an id and then a title."""
    frame = table.frame
    second = frame[:, 1].drop_nulls().cast(pl.String) if frame.width > 1 else pl.Series(dtype=pl.String)
    if subject == "user":
        known = ["gender", "age"] if second.is_in(["F", "M"]).all() else ["age", "gender"]
        labels = ["id", *known, "occupation", "zip"] if frame.width == 5 else ["id"]
    elif frame.width == 5 + len(genres := _FLAGGED_GENRES.split()):
        flags = zip(frame.columns[5:], genres, strict=True)
        listed = (pl.when(pl.col(name).cast(pl.String) == "1").then(pl.lit(genre)) for name, genre in flags)
        frame = frame.select(*frame.columns[:2], pl.concat_list(listed).list.drop_nulls().alias("genres"))
        labels = ["id", "title", "genres"]
    elif frame.width > 2 and second.str.contains(r"^(\d{4}|NULL)$").all():
        labels = ["id", "year", "title"]
    elif frame.width > 2 and frame[:, 2].cast(pl.String).str.contains(r"^\d{4}$").all():
        labels = ["id", "title", "year"]
    else:
        labels = ["id", "title", "genres"]
    return frame.rename(dict(zip(frame.columns, labels, strict=False)))


def _genres(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.List, pl.Array):
        listed = column.cast(pl.List(pl.String))
    else:
        text = column.cast(pl.String).str.replace(r"^\[(.*)\]$", "$1")
        if (named := text.str.extract_all(_NAMED_GENRE)).list.len().sum():
            text = named.list.eval(pl.element().str.extract(_NAMED_GENRE)).list.join("|") + "|"
        listed = text.str.split(next((mark for mark in "|;" if text.str.contains(mark, literal=True).any()), ","))
    genre = pl.element().str.normalize("NFKC").str.strip_chars().str.strip_chars("'\".")
    listed = listed.list.eval(genre.filter(~genre.is_in(_NO_GENRE)))
    # However a genre was typed, it takes its commonest spelling.
    counts = listed.explode().drop_nulls().rename("genre").value_counts().sort("count", "genre")
    spellings = {name.lower(): name for name in counts["genre"]}
    return listed.list.eval(pl.element().replace({name: spellings[name.lower()] for name in counts["genre"]}))


def _typed(column: pl.Series, table: Part) -> pl.Series:
    """A file's column as numbers if all of it is numbers, unless it holds codes, which only look like them."""
    if not table.from_file or column.dtype != pl.String:
        return column
    column = tidy_text(column)
    if _CODE.search(plain(column.name)) or column.str.contains(r"^0\d").any():
        return clean_ids(column) if column.str.contains(r"^\d{1,30}\.0+$").all() else column
    sample = column.drop_nulls().head(100).str.to_lowercase()
    if not (sample.str.contains(r"\d") | sample.is_in(MISSING)).all():
        return column
    try:
        numbers = parse_numbers(column.str.strip_chars("$\u00a3\u20ac\u00a5 "), usual_decimal=table.usual_decimal)
    except DataError:
        return column
    return numbers.cast(pl.Int64) if ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all() else numbers
