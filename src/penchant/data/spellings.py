"""The ways in which one title gets written, as keys that compare equal."""

import re
import unicodedata
from enum import IntEnum

_ARTICLES = "the|a|an|le|la|les|l|il|lo|i|gli|el|los|las|der|die|das|ein|eine|un|une|una|uno|o|os|as|de|het|den|det|en"
_ARTICLE_LAST = re.compile(rf"^(.+?),\s*({_ARTICLES})['\u2019]?(\s*:.*|\s+-\s.*|\s+\d+)?\s*$", re.IGNORECASE)
_YEAR = re.compile(r"(?<=\S)\s*[(\[]((?:18|19|20)\d\d)(?:\s?[-\u2013/]\s?\w*)?[)\]]\s*(?:\(\w+\)\s*)?$")
_BRACKETS = re.compile(r"(?<=\s)[(\[]([^()\[\]]*)[)\]](?=\s*(?:[(\[]|$))")
_ALIAS = re.compile(r"^a\.?k\.?a\.?\s+", re.IGNORECASE)
_SUBTITLE = re.compile(r":\s|\s[-\u2013\u2014]\s")
_COMPOUND = re.compile(r"[,:(\[\u2013\u2014]|\s-")
_SEQUEL = re.compile(r"\d|\b(?:part|vol|volume|chapter|episode|season)\b")
_UNSPOKEN = re.compile(r"[\u0300-\u036f'\u2019`]")
_WORD = re.compile(r"[^\W_]+")
# These letters have no accent to drop.
_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "\u0131": "i"})
_NUMBERS = {
    word: str(number)
    for words in ("i ii iii iv v vi vii viii ix x", "one two three four five six seven eight nine ten eleven twelve")
    for number, word in enumerate(words.split(), 1)
} | {"volume": "vol"}

LONGEST_TITLE = 400


class Likeness(IntEnum):
    """How near a key stays to its title, nearest first."""

    WHOLE = 0
    OTHER = 1
    """Without what is in brackets, or one of the other titles that stand there."""
    LOOSE = 2
    """Without a leading article, and with numbers as digits."""
    PART = 3
    """What stands before or after a colon or a dash, or the two without an episode between them."""


def words_of(text: str) -> list[str]:
    """Without case, accents or punctuation."""
    text = unicodedata.normalize("NFKD", text[:LONGEST_TITLE]).casefold().replace("&", " and ")
    text = text if text.isascii() else text.translate(_LETTERS)
    return _WORD.findall(_UNSPOKEN.sub("", text))


def without_year(title: str) -> tuple[str, int | None]:
    """`Heat (1995)` as `Heat` and 1995."""
    title = " ".join(title[:LONGEST_TITLE].split())
    found = _YEAR.search(title)
    return (title[: found.start()], int(found[1])) if found else (title, None)


def keys_of(title: str) -> dict[str, Likeness]:
    """The keys of a title that has no year. Those of `Matrix, The` are `thematrix` and, loosely, `matrix`."""
    if not _COMPOUND.search(title) and (words := words_of(title)):
        return {key: Likeness.LOOSE for key in [_loosely(words)] if key} | {"".join(words): Likeness.WHOLE}
    main = _in_order(_BRACKETS.sub("", title).strip())
    others = [_in_order(_ALIAS.sub("", other.strip())) for other in _BRACKETS.findall(title)]
    spoken = [words_of(name) for name in (main, *others)]
    keys = [("".join(word for words in spoken for word in words) or title, Likeness.WHOLE)]
    keys += [("".join(words), Likeness.OTHER) for words in spoken]
    keys += [(_loosely(words), Likeness.LOOSE) for words in spoken]
    if len(parts := _SUBTITLE.split(main)) > 1:
        ends = (parts[0], parts[-1], f"{parts[0]} {parts[-1]}")
        keys += [(_loosely(words_of(part)), Likeness.PART) for part in ends]
    return {key: likeness for key, likeness in reversed(keys) if key}


def names_a_sequel(title: str) -> bool:
    """Whether its subtitle numbers it, so that the title alone would be another work."""
    return any(_SEQUEL.search(part.lower()) for part in _SUBTITLE.split(title)[1:])


def _in_order(title: str) -> str:
    return _ARTICLE_LAST.sub(r"\2 \1\3", title) if "," in title else title


def _loosely(words: list[str]) -> str:
    words = words[1:] if len(words) > 1 and words[0] in ("the", "a", "an") else words
    return "".join(_NUMBERS.get(word, word) for word in words if word not in ("part", "and"))
