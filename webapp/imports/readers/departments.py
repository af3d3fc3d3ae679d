"""Infers a product's department (women, men, unisex or kids) from the merchant's text."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from webapp.catalogue.models import Department

# Field name -> header aliases.
DEPARTMENT_COLUMNS = {
    "department": ["audience", "abteilung"],
    "gender": ["sex", "target gender", "geschlecht"],
    "age group": ["age range"],
}

_KEYWORDS_BY_AUDIENCE = {
    "women": "women womens woman womans womenswear ladies ladieswear female damen femme femmes mujer mujeres"
    " donna dames feminino mulher",
    "men": "men mens man menswear gents male herren homme hommes hombre hombres uomo heren masculino homem",
    "unisex": "unisex unisexe",
    "kids": "kid kids kidswear child children childrens childrenswear baby babies toddler toddlers infant"
    " infants newborn kinder enfant enfants bebe bebes ninos ninas bambini bambino bambina kinderen infantil",
    # Separate from "kids", because shops also tag women's clothes "girls".
    "youth": "girl girls boy boys madchen jungen fille filles garcon garcons meisjes jongens",
    "adults": "adult adults",
}
_AUDIENCE_BY_KEYWORD = {
    keyword: audience for audience, keywords in _KEYWORDS_BY_AUDIENCE.items() for keyword in keywords.split()
}
_AUDIENCE_BY_INITIAL = {"f": "women", "w": "women", "m": "men", "u": "unisex"}
_TAG_STOP_WORDS = {"gender", "sex", "department", "age", "group", "for", "clothing", "wear", "fashion"}
_FALSE_POSITIVE_PHRASES = re.compile(
    r"\bbaby\W*(doll|tee|blue|pink|cord|alpaca)|\bkid\W*(mohair|leather)|\bman\W*made|\bboy\W*(short|fit|leg)"
)
# Stricter than the keywords: "Iron Man tee" and "Baby blue shirt" specify no department.
_TITLE_AUDIENCE = re.compile(
    r"\b(?:(?:wo)?men|kid|children|boy|girl)(?:['’]s|s['’])|\b(?:(?:wo)?mens|ladies|unisex|damen|herren)\b"
    r"|^kids\b|\bfor (?:(?:wo)?men|kids|boys|girls)\b",
    re.IGNORECASE,
)


def merge_department_cells(cells: Mapping[str, str]) -> dict[str, str]:
    """Join the DEPARTMENT_COLUMNS cells into one. An empty "department" cell clears the department."""
    text = "\n".join(filter(None, map(cells.get, DEPARTMENT_COLUMNS)))
    return {"department": text} if text or "department" in cells else {}


@lru_cache(4096)
def parse_department(text: str) -> str:
    """Return the department that a category or a merged department cell specifies, or ""."""
    initials = (_AUDIENCE_BY_INITIAL.get(line.casefold(), "") for line in text.splitlines())
    return _classify_words([*_tokenize_text(text), *initials])


def infer_department(fields: Mapping[str, Any]) -> str:
    """Infer the department from the category, then the tags, then the title. Return "" if none has one."""
    return (
        parse_department(fields.get("category", ""))
        or _classify_words(word for tag in fields.get("tags", ()) for word in _get_audience_keywords(tag))
        or parse_department(" ".join(_TITLE_AUDIENCE.findall(fields.get("title", ""))))
    )


@lru_cache(4096)
def _get_audience_keywords(tag: str) -> frozenset[str]:
    """Return the tag's words if all are audience keywords, so that "gifts for men" does not count."""
    words = frozenset(_tokenize_text(tag)) - _TAG_STOP_WORDS
    return words if words <= _AUDIENCE_BY_KEYWORD.keys() else frozenset()


def _tokenize_text(text: str) -> list[str]:
    normalized_text = re.sub(r"['’\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    return re.findall(r"[^\W_]+", _FALSE_POSITIVE_PHRASES.sub(" ", normalized_text))


def _classify_words(words: Iterable[str]) -> str:
    audiences = {_AUDIENCE_BY_KEYWORD.get(word) for word in words}
    is_for_kids = "kids" in audiences or ("youth" in audiences and not audiences & {"women", "men"})
    if is_for_kids and "adults" not in audiences:
        return Department.KIDS.value
    if "unisex" in audiences or audiences >= {"women", "men"}:
        return Department.UNISEX.value
    return next((name for name in (Department.WOMEN.value, Department.MEN.value) if name in audiences), "")
