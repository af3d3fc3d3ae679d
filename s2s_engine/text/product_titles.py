"""Infers a product's region from its title and category.

A wrong label is worse than no label, because the photo is the fallback. "not clothing" hides a product,
so it requires the strongest evidence.
"""

import itertools
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from s2s_engine.types import REGIONS, Region

type RegionLabel = Region | Literal["not clothing"]

_NOT_CLOTHING: RegionLabel = "not clothing"
_MIN_STEM_LENGTH = 3


@dataclass(frozen=True)
class _Term:
    """A word or fixed phrase, represented by the table and key that list it in product_titles.toml."""

    table: str
    label: str
    text: str = field(default="", compare=False)  # as matched in a title


_UNKNOWN = _Term("other", "unknown")
_QUALIFIER = _Term("other", "qualifiers")


def _load_lexicon() -> tuple[dict[str, _Term], dict[str, _Term]]:
    """Return all entries with their plurals, and the subset that also matches as a suffix of compounds."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    entries = [
        (" ".join(entry.split()), _Term(table_name, label))
        for table_name, table in tables.items()
        for label, entry_list in table.items()
        for entry in entry_list.split(",")
    ]
    plurals = [
        (entry + ("es" if entry.endswith(("s", "x", "ch", "sh")) else "s"), term)
        for entry, term in entries
        if term.label not in ("prepositions", "conjunctions")
    ]
    # On a collision, a listed entry takes precedence over a plural, and an earlier table over a later one.
    terms = dict(reversed(entries + plurals))
    return terms, {entry: term for entry, term in entries + plurals if term.table == "suffixes"}


_TERMS, _SUFFIXES = _load_lexicon()
_MAX_ENTRY_WORDS = max(len(entry.split()) for entry in _TERMS)


def infer_product_region(title: str, category: str) -> RegionLabel | None:
    """Return None if the text is empty, ambiguous or contradictory. Only the leaf category is used."""
    leaf_category = re.split(r"[>›»]", category.rstrip(">›» "))[-1]
    labels = _find_candidate_labels(title) | _find_candidate_labels(leaf_category)
    if labels == {_NOT_CLOTHING}:
        return _NOT_CLOTHING
    return next((region for region in REGIONS if labels - {"clothing"} == {region}), None)


def find_garment_noun(title: str) -> str:
    """Return the noun that names the garment, such as "skirt" for "Jeans skirt", or "" if it is ambiguous."""
    nouns = [noun for phrase in _split_noun_phrases(title) for noun in _find_head_nouns(phrase)]
    is_garment = len(nouns) == 1 and nouns[0].label in REGIONS and nouns[0].table != "ambiguous"
    return nouns[0].text if is_garment else ""


def _find_candidate_labels(text: str) -> set[str]:
    """Return the labels that `text` supports: regions, "not clothing", or "clothing" of unknown region."""
    labels: set[str] = set()
    has_unknown_phrase = False
    for phrase in _split_noun_phrases(text):
        head_labels = _find_head_labels(phrase)
        has_unknown_phrase |= not head_labels and _UNKNOWN in phrase
        labels |= head_labels | {term.label for term in phrase if term.label == "clothing"}
    # In "hats and ruanas", the unknown phrase may be a garment.
    return set() if has_unknown_phrase and labels == {_NOT_CLOTHING} else labels


def _split_noun_phrases(text: str) -> Iterator[list[_Term]]:
    """Yield the noun phrases of `text`, without prepositional phrases, which only modify the product."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    text = re.sub(r"['’\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    for clause in re.split(r"[,;:|()\[\]–—]|\s-\s", text):
        words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"[&+/]", " and ", clause))
        terms = itertools.takewhile(lambda term: term.label != "prepositions", _match_terms(words))
        for is_conjunction, phrase in itertools.groupby(terms, lambda term: term.label == "conjunctions"):
            if not is_conjunction:
                yield list(phrase)


def _match_terms(words: list[str]) -> Iterator[_Term]:
    """Yield the terms of `words` by greedy longest match."""
    start = 0
    while start < len(words):
        for stop in range(min(start + _MAX_ENTRY_WORDS, len(words)), start, -1):
            if term := _TERMS.get(" ".join(words[start:stop])):
                break
        yield replace(term or _classify_unlisted_word(words[start]), text=" ".join(words[start:stop]))
        start = stop


def _classify_unlisted_word(word: str) -> _Term:
    if word.isdigit():
        return _QUALIFIER
    compound_heads = (term for suffix, term in _SUFFIXES.items() if word[_MIN_STEM_LENGTH:].endswith(suffix))
    return next(compound_heads, _UNKNOWN)


def _find_head_labels(phrase: list[_Term]) -> set[str]:
    labels = {noun.label for noun in _find_head_nouns(phrase)}
    return set(REGIONS) if labels == {"outfits"} else labels


def _find_head_nouns(phrase: list[_Term]) -> list[_Term]:
    """Return the phrase's head noun, or all candidates if the head is ambiguous."""
    phrase = [term for term in phrase if term != _QUALIFIER]
    indices = [index for index in range(len(phrase)) if _is_head_candidate(phrase, index)]
    indices = [index for index in indices if phrase[index].table != "ambiguous"] or indices
    nouns = [phrase[index] for index in indices]
    if not nouns or nouns[-1].label == "outfits":
        return nouns[-1:]
    if any(noun.label == _NOT_CLOTHING for noun in nouns):
        # "T-shirt Sunglasses" may be named after its print.
        return nouns
    if all(noun.table == "head_first" for noun in nouns):
        return nouns[:1]
    is_contiguous = indices[-1] - indices[0] < len(indices)
    if nouns[0].table != "head_first" and is_contiguous:
        return nouns[-1:]
    return [noun for noun in nouns if noun.label != "outfits"]


def _is_head_candidate(phrase: list[_Term], index: int) -> bool:
    term, is_last = phrase[index], index == len(phrase) - 1
    if not is_last and phrase[index + 1].label == "details":
        return False
    if term.label == _NOT_CLOTHING:
        return index == 0 if term.table == "head_first" else is_last
    if term.table == "ambiguous":
        return is_last
    return term.label in (*REGIONS, "outfits")
