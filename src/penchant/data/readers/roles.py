"""Which column holds the users, the items, the values, the times and the orders."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from penchant.data.lines import DAY, LEAST_DATE
from penchant.data.readers import names
from penchant.data.readers.names import find_column, plain
from penchant.data.readers.numbers import as_text, tidied
from penchant.data.readers.options import Options
from penchant.data.readers.parts import Part, shortened
from penchant.data.readers.times import TimeReader
from penchant.errors import DataError, did_you_mean

_SAMPLE_ROWS = 5000
_NOT_VALUES = ("id", "no", "number", "code", "price", "year", "age", "index", "simulated")


@dataclass(frozen=True)
class Roles:
    user: str
    item: str
    value: str | None = None
    time: str | None = None
    order: str | None = None
    clock: str | None = None
    """The time of day, where it stands apart from the date."""

    def times(self, part: Part, reader: TimeReader) -> pl.Series | None:
        if self.time is None:
            return None
        seconds = reader.read(part.frame[self.time], part.locate)
        if self.clock is None:
            return seconds
        clock = ("1970-01-01 " + tidied(part.frame[self.clock].cast(pl.String))).rename(self.clock)
        return (seconds - seconds % DAY + reader.read(clock, part.locate)).fill_null(seconds)

    def __str__(self) -> str:
        return ", ".join(f"{role} = {column}" for role, column in vars(self).items() if column)


def find_roles(part: Part, options: Options, *, values_matter: bool = True) -> Roles:
    columns = part.frame.columns
    chosen = {role: _named(part, role, name) for role, name in options.named_columns.items()}
    if len(set(named := [column for column in chosen.values() if column])) < len(named):
        raise DataError(f"Two options name the same column of {part.source}. Give each its own.")
    values: tuple[str, ...]
    values = (*names.COUNT, *names.RATING) if options.kind == "implicit" else (*names.RATING, *names.COUNT)
    if options.kind != "ratings" and find_column(columns, (*names.ORDER, *names.QUANTITY)):
        values = tuple(name for name in values if name not in names.OF_GOODS)
    usual = {
        "user": names.USER,
        "item": (*names.ITEM, *names.TITLE, *names.DESCRIPTION),
        "value": (*values, *names.VALUE),
        "time": names.TIME,
        # Shopify calls an order's number its name.
        "order": (*names.ORDER, "name") if find_column(columns, ("lineitemname",)) else names.ORDER,
    }
    for role in [role for role in usual if role not in chosen]:
        free = [column for column in columns if column not in chosen.values()]
        by_position = free[0] if free and role != "order" else None
        chosen[role] = find_column(free, usual[role]) if part.headed else by_position
    if not chosen["user"] and chosen["order"]:
        # Where nobody is named, each order stands for its buyer.
        chosen["user"] = chosen["order"]
    user, item = chosen.pop("user"), chosen.pop("item")
    if not user or not item:
        raise _not_found(part, "item" if user else "user")
    if chosen["order"] and options.item_column is None:
        _check_item_is_no_line(part, item, chosen["order"])
    clock = find_column([name for name in columns if name not in chosen.values()], ("time", "timeofday"))
    if chosen["time"] and clock and _sample(part, clock).str.contains(r"^\d\d?:\d\d").all():
        chosen["clock"] = clock
    if not part.headed:
        _check_positions(part, options, item, chosen, values_matter)
    elif options.kind == "ratings" and not chosen["value"] and values_matter:
        candidates = unused_numbers(part, Roles(user, item, **chosen))
        if len(candidates) != 1:
            raise _not_found(part, "value")
        chosen["value"] = candidates[0]
    return Roles(user, item, **chosen)


def unused_numbers(part: Part, roles: Roles) -> list[str]:
    """Columns that were given no role, and that could hold ratings or counts."""
    free = (name for name in part.frame.columns if name not in vars(roles).values() and not name.startswith("column "))
    return [name for name in free if not plain(name).endswith(_NOT_VALUES) and _numbers(part, name) is not None]


def _named(part: Part, role: str, wanted: str) -> str | None:
    columns = part.frame.columns
    if column := wanted if wanted in columns else find_column(columns, [plain(wanted)]):
        return column
    if wanted.lower() == "none":
        return None
    if wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
        return columns[int(wanted) - 1]
    advice = did_you_mean(wanted, columns[:30]) if part.headed else f"Give a position from 1 to {len(columns)}."
    raise DataError(f"--{role}-column: {part.source} has no column {wanted!r}. {advice}")


def _not_found(part: Part, role: str) -> DataError:
    if part.frame.width == 1:
        return DataError(
            f"{part.source} has only one column, and users and items need one each. "
            "Separate them with commas, semicolons or tabs."
        )
    shown = ", ".join(map(shortened, part.frame.columns[:12])) + (", ..." if part.frame.width > 12 else "")
    mend = f"Name it with --{role}-column" + ("" if role == "value" else ", or pass --grid for a user-by-item grid")
    return DataError(f"Cannot tell which column of {part.source} holds the {role}s. It has {shown}. {mend}.")


def _check_item_is_no_line(part: Part, item: str, order: str) -> None:
    """Some shops' exports call each line of an order an item, and number those, beside the product's own id."""
    product = find_column([name for name in part.frame.columns if name != item], names.ITEM)
    if product is None or not plain(item).startswith("item"):
        return
    first = part.frame.head(_SAMPLE_ROWS)
    lines = pl.DataFrame({name: as_text(first[name], part.locate) for name in (order, item, product)}).drop_nulls()
    places = lines.select(pl.int_range(1, pl.len() + 1).over(order).cast(pl.String)).to_series()
    counts_from_one = (lines[item] == places).sum() > 0.9 * len(lines)
    is_reused = lines.n_unique([item, product]) > lines[item].n_unique()
    never_repeats = lines[item].is_unique().all() and lines[product].is_duplicated().any()
    if never_repeats or (counts_from_one and is_reused):
        raise DataError(
            f"In {part.source}, {item} seems to number the orders' lines, and {product} to name the products. "
            f"Say which holds the items, as in --item-column {shortened(product)}."
        )


def _check_positions(
    part: Part, options: Options, item: str, chosen: dict[str, str | None], values_matter: bool
) -> None:
    """With no header, make sure that each column could be what its position says."""
    value, time = chosen["value"], chosen["time"]
    if time and options.time_column is None and not _sample(part, time).str.contains("[0-9]").any():
        chosen["time"] = None
    if value and options.value_column is None and _sample(part, value).is_empty():
        chosen["value"] = value = None
    if options.kind == "ratings" and not value and values_matter:
        raise DataError(f"{part.source} has no third column, so no ratings. Add them, or pass --kind implicit.")
    if not value or options.value_column is not None:
        return
    numbers, position = _numbers(part, value), value.removeprefix("column ")
    high: Any = 0 if numbers is None else numbers.abs().max()
    is_time = high >= LEAST_DATE or _sample(part, value).str.contains(r"^\d+[-/. ]\w+[-/. ]\d+").all()
    if not values_matter:
        if is_time and options.time_column is None:
            chosen["value"], chosen["time"] = None, value
        return
    others = _numbers(part, item) if part.from_file and len(part.frame) >= 5 else None
    is_swapped = high > 10 and others is not None and others.is_between(0, 10).all()
    if is_time:
        looks, mend = "times", f"Pass --time-column {position}"
    elif options.kind != "implicit" and (high > 100 or is_swapped):
        looks, mend = "ids or counts", "Pass --kind implicit for counts, or --value-column N to say where ratings are"
    elif part.frame.width > 5 and not options.named_columns and _numbers(part, part.frame.columns[-1]) is not None:
        looks, mend = "part of a grid", f"Pass --grid, or --value-column {position}"
    else:
        return
    raise DataError(
        f"{part.source} has no header, so its columns were taken to be user, item, rating and time. But {value} holds "
        f"{shortened(_sample(part, value)[0])}, which looks like {looks}. {mend}, or add a header."
    )


def _sample(part: Part, column: str) -> pl.Series:
    cells = part.frame[column].gather_every(len(part.frame) // _SAMPLE_ROWS + 1)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        return pl.Series(dtype=pl.String)
    text = cells.cast(pl.String).str.strip_chars().drop_nulls()
    return text.filter(text != "")


def _numbers(part: Part, column: str) -> pl.Series | None:
    """A sample of a column, if nearly all of it is numbers."""
    text = _sample(part, column)
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    numbers = numbers.filter(numbers.is_finite())
    return numbers if len(numbers) > 0.8 * len(text) else None
