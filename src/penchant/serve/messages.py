"""What requests may say, with their limits, and the shapes of the answers."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from penchant.data.ids import id_text
from penchant.data.readers.limits import ID_BYTES

MOST_LISTED = 1000
MOST_EXPLAINED = 100
"""Explaining or diversifying a list costs far more for each entry than making it."""
MOST_HISTORY = 2000
MOST_FILTERED = 20_000
MOST_CONDITIONS = 10
MOST_AMOUNT = 1e9


def _as_text(value: Any) -> Any:
    if isinstance(value, str) and len(value.encode(errors="replace")) > ID_BYTES:
        raise ValueError(f"An id may have at most {ID_BYTES:,} bytes")
    is_exact = type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53)
    return id_text(value) if is_exact else value


def _as_entries(history: Any) -> Any:
    if isinstance(history, dict):
        return [{"item": item, "rating": rating} for item, rating in history.items()]
    return (
        [each if isinstance(each, dict) else {"item": each} for each in history]
        if isinstance(history, list)
        else history
    )


def _without_blanks(items: Any) -> Any:
    """`deny=` is how a query writes an empty list."""
    return [item for item in items if item != ""] if isinstance(items, list) else items


# PostgreSQL cannot store a zero byte.
Text = Annotated[str, StringConstraints(min_length=1, max_length=ID_BYTES, pattern=r"^[^\x00]*$")]
Id = Annotated[Text, BeforeValidator(_as_text, json_schema_input_type=Text | int)]
Items = Annotated[list[Id], Field(max_length=MOST_FILTERED, fail_fast=True), BeforeValidator(_without_blanks)]
Amount = Annotated[float, Field(strict=True, ge=-MOST_AMOUNT, le=MOST_AMOUNT)]
Length = Annotated[int, Field(ge=1, le=MOST_LISTED, description="How many entries.")]


class Asked(BaseModel):
    # A misspelt filter must not pass for no filter.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Entry(Asked):
    item: Id
    rating: Amount | None = Field(default=None, description="For a model of ratings.")
    count: Amount | None = Field(
        default=None, description="For a model of purchases: 1 by default, negative for a return."
    )


Person = str | list[Entry]
"""A user's id, or the history of someone who has none."""
History = Annotated[
    list[Entry],
    Field(max_length=MOST_HISTORY, fail_fast=True),
    BeforeValidator(_as_entries, json_schema_input_type=dict[str, Amount | None] | list[Id | Entry]),
]


class Filters(Asked):
    n: Length = 10
    allow: Items | None = Field(default=None, description="Only these items.")
    deny: Items | None = Field(default=None, description="Never these items.")
    where: list[Text] | None = Field(
        default=None, max_length=MOST_CONDITIONS, description="Such as genre=Comedy, year>=1990."
    )


class ListOptions(Filters):
    repeats: bool = Field(default=False, description="Include what was already rated or bought.")
    diversity: float = Field(default=0.0, ge=0, le=1, description="Trade score for variety.")
    predict: bool = Field(default=False, description="Add each entry's predicted rating, if the model rates.")
    explain: bool = Field(default=False, description="Add `because` to each entry.")

    @property
    def is_costly(self) -> bool:
        return self.explain or self.diversity > 0

    @model_validator(mode="after")
    def _is_affordable(self) -> Self:
        if self.n > MOST_EXPLAINED and self.is_costly:
            raise ValueError(f"With explain or diversity, n may be at most {MOST_EXPLAINED}")
        return self


class AboutPerson(Asked):
    user: Id | None = Field(default=None, description="Give this or a history.")
    history: History | None = Field(default=None, description="Ids or titles with their ratings, or a list of them.")

    @property
    def person(self) -> Person:
        return self.user or self.history or []

    @model_validator(mode="after")
    def _is_one_person(self) -> Self:
        if (self.user is None) == (self.history is None):
            raise ValueError("Give either a user or a history")
        return self


class ListQuery(ListOptions):
    user: Id


class ListBody(ListOptions, AboutPerson):
    pass


class PredictQuery(Asked):
    user: Id
    item: list[Id] = Field(min_length=1, max_length=MOST_LISTED, description="May be repeated.")


class PredictBody(AboutPerson):
    items: list[Id] = Field(min_length=1, max_length=MOST_LISTED)


class Subject(Asked):
    item: Id = Field(description="An id or a title.")
    n: Length = 10


class ExplainQuery(Subject):
    user: Id


class ExplainBody(Subject, AboutPerson):
    pass


class SimilarQuery(Filters, Subject):
    pass


class SearchQuery(Asked):
    q: str = Field(default="", max_length=200, description="Words of a title. With none, the most chosen items.")
    n: Length = 10


class Event(Asked):
    user: Id
    id: Id | None = Field(default=None, description="Your own id for the event. Sent again, it is not stored again.")


class Feedback(Entry, Event):
    time: int | None = Field(default=None, strict=True, ge=0, description="Seconds since 1970. By default, now.")


class Conversion(Event):
    value: Amount | None = Field(default=None, description="What it was worth, such as an order's total.")


class Item(BaseModel):
    item: str
    title: str | None = None


class Scored(Item):
    score: float
    prediction: float | None = Field(default=None, description="The predicted rating, on request.")
    because: str | None = None


class ItemList(BaseModel):
    items: list[Scored]
    fallback: bool = Field(
        default=False, description="Nothing is known of this person, so these are the most liked items."
    )
    arm: str | None = Field(
        default=None, description="The user's arm, during an experiment. The holdout's list is empty."
    )
    unknown: list[str] = Field(default=[], description="The history's items that the model does not know.")


class Matches(BaseModel):
    items: list[Item]


class Prediction(BaseModel):
    item: str
    prediction: float | None = None
    score: float | None = Field(default=None, description="From a model that ranks, in place of a prediction.")
    fallback: bool


class Predictions(BaseModel):
    items: list[Prediction]


class Part(BaseModel):
    part: str
    item: str | None = None
    title: str | None = None
    rating: float | None = None
    count: float | None = None
    contribution: float


class Explanation(BaseModel):
    score: float
    exact: bool
    parts: list[Part] = Field(description="Their contributions add up to the score.")


class Receipt(BaseModel):
    stored: bool = Field(description="False for a retry, and for a conversion that no experiment counts.")


class About(BaseModel):
    model: str
    kind: Literal["ratings", "implicit"]
    scale: list[float] | None = Field(description="The lowest and highest rating.")
    users: int
    items: int
    simulated: bool
    loaded: float = Field(description="When this worker loaded it, in seconds since 1970.")
    refused: str | None = Field(description="Why the file that now has its name is not being served.")


class Refusal(BaseModel):
    detail: str
