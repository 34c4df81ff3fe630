"""The names that columns usually have, likeliest first."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_ID_ENDINGS = ("id", "ids", "no", "number", "num", "code", "key", "uuid", "idx", "index", "ref")


def _ids_of(nouns: str) -> tuple[str, ...]:
    return tuple(
        name for noun in nouns.split() for name in (*(noun + end for end in _ID_ENDINGS), "id" + noun, noun, noun + "s")
    )


_THINGS = "item movie product stock article book artist track song film game anime show video album recipe joke"
_PEOPLE = "user customer cust client member visitor person buyer shopper reviewer rater listener viewer reader player"

USER = (
    *_ids_of(_PEOPLE + " account subscriber student profile"),
    *("uid", "username", "customeremail", "buyeremail", "email", "emailaddress", "customername"),
)
ITEM = (
    # A bare `stock` is a quantity.
    *(name for name in _ids_of(_THINGS + " business content course variant") if name not in ("stock", "stocks")),
    *("sku", "skuid", "lineitemsku", "variantsku", "productsku", "isbn", "parentasin", "asin", "iid", "ean", "upc"),
)
TITLE = (
    *(noun + end for noun in _THINGS.split() for end in ("title", "name")),
    *("title", "lineitemname", "name", "primarytitle"),
)
DESCRIPTION = ("description", "productdescription", "itemdescription", "overview", "plot", "synopsis")
RATING = (
    # Beside a plain `rating`, which is then everyone's mean, these are the person's own.
    *("yourrating", "myrating", "yourscore", "myscore", "yourated"),
    *("rating", "ratings", "userrating", "bookrating", "movierating", "starrating"),
    *("stars", "score", "userscore", "reviewscore", "overall", "rate", "vote", "grade", "liked", "like"),
)
QUANTITY = (
    *("quantity", "qty", "lineitemquantity", "orderquantity", "quantityordered", "qtyordered", "quantitypurchased"),
    *("itemquantity", "productquantity"),
)
COUNT = (
    *QUANTITY,
    *("count", "counts", "plays", "playcount", "listens", "listencount", "purchases", "units", "views", "clicks"),
    *("weight", "confidence", "frequency"),
)
OF_GOODS = ("rate", "grade", "weight")
"""In a shop's log, these are a product's price, quality and mass."""
VALUE = ("value", "preference", "feedback")
"""Names that do not say whether they hold ratings or counts."""
_EVENTS = "invoice order purchase orderpurchase transaction event review rating sale"
TIME = (
    *("timestamp", "datetime", "unixtime", "unixtimestamp", "unixreviewtime", "ts", "timestampms", "epoch"),
    *(event + end for event in _EVENTS.split() for end in ("timestamp", "datetime", "date", "time")),
    *(verb + "at" for verb in ("rated", "purchased", "ordered", "played", "watched", "created", "paid")),
    *("daterated", "date", "time", "created", "updatedat", "when", "day", "tdat"),
)
ORDER = _ids_of("order invoice basket transaction receipt cart amazonorder")
GENRES = ("genres", "genre")
YEAR = ("year", "releaseyear", "yearofrelease", "yearofpublication", "publicationyear", "startyear")
STOCK = (
    *("stock", "instock", "stocklevel", "stockquantity", "stockqty", "quantityinstock", "unitsinstock", "onhand"),
    *("quantityonhand", "qtyonhand", "stockonhand", "qtyinstock", "currentstock", "stockcount", "stockstatus"),
    *("available", "availability", "availablestock", "availablequantity", "availableqty", "quantityavailable"),
    *("qtyavailable", "inventory", "inventoryquantity", "inventoryqty", "variantinventoryqty"),
    *("quantity", "qty", "units"),
)

USUAL = frozenset(
    (*USER, *ITEM, *TITLE, *DESCRIPTION, *RATING, *COUNT, *VALUE, *TIME, *ORDER, *GENRES, *YEAR, *STOCK)
) | {"id", "prediction", "text", "query", "document", "category", "price", "age", "gender", "const", "rank"}


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """A name without its case, spacing, punctuation or bracketed unit: `Rating (1-5)` is `rating`."""
    text = unicodedata.normalize("NFKC", name[:200]).casefold()
    return re.sub(r"(?<=\w)\s*[(\[].*[)\]]\s*$|:(token|float)$|[\W_]", "", text)


def find_column(columns: Iterable[str], names: Iterable[str]) -> str | None:
    """The column that has the earliest of these names, however it is capitalised or spaced."""
    by_name: dict[str, str] = {}
    for column in columns:
        by_name.setdefault(plain(column), column)
    return next((by_name[name] for name in names if name in by_name), None)
