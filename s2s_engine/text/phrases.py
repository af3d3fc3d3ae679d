"""Finds the attribute values mentioned in a short text, such as a query or a product tag."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

type AttributeValue = tuple[str, str]  # (attribute name, value)

_NEGATIONS = {"not", "no", "non", "without", "except"}
# As in "green instead of black" and "green rather than black".
_NEGATION_BIGRAMS = {("instead", "of"), ("rather", "than")}
_STOP_WORDS = {"a", "an", "the", "this", "it", "one", "but", "and", "or", "in", "with", "like", "same"}
_KIND_ATTRIBUTES = ("upper_kind", "lower_kind")


@dataclass(frozen=True)
class AttributeMentions:
    requested: dict[str, str]  # one value for each attribute name
    # The requested values and their alternatives, as in "black and white" or "coats and jackets".
    candidates: frozenset[AttributeValue]
    excluded: frozenset[AttributeValue]
    has_unmatched_words: bool  # whether any word, other than a stop word or negation, matched no value


def _tokenize_text(text: str) -> list[str]:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return re.findall(r"[^\W_]+", unaccented)


def _load_phrases() -> dict[tuple[str, ...], list[AttributeValue]]:
    values_by_phrase = defaultdict(list)
    for name, table in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        for value, phrase_list in table.items():
            for *leading_words, last_word in map(_tokenize_text, phrase_list.split(",")):
                for suffix in "", "es" if last_word.endswith(("s", "ch")) else "s":
                    values_by_phrase[*leading_words, last_word + suffix].append((name, value))
    return dict(values_by_phrase)


_VALUES_BY_PHRASE = _load_phrases()
_MAX_PHRASE_WORDS = max(map(len, _VALUES_BY_PHRASE))


def get_requested_values(text: str) -> dict[str, str]:
    """Return one value per attribute. Callers filter by region, because "mini" is a length in both."""
    return parse_mentions(text).requested


def parse_mentions(text: str) -> AttributeMentions:
    requested: dict[str, str] = {}
    candidates: set[AttributeValue] = set()
    excluded: set[AttributeValue] = set()
    has_unmatched_words = is_negated = follows_kind = False
    for phrase in _match_phrases(_tokenize_text(text)):
        if phrase[0] in _STOP_WORDS and len(phrase) == 1:
            follows_kind = False
            continue
        values = _VALUES_BY_PHRASE.get(phrase, [])
        is_kind = any(name in _KIND_ATTRIBUTES for name, _ in values)
        if is_negated:
            excluded.update(values)
        else:
            if is_kind and follows_kind:  # A "shirt dress" is a dress.
                requested = {name: value for name, value in requested.items() if name not in _KIND_ATTRIBUTES}
                candidates = {(name, value) for name, value in candidates if name not in _KIND_ATTRIBUTES}
            candidates.update(values)
            has_kind = any(name in requested for name in _KIND_ATTRIBUTES)
            new_values = {
                name: value for name, value in values if not (has_kind and name in _KIND_ATTRIBUTES)
            }
            requested = new_values | requested
        was_negated, is_negated = is_negated, phrase in _NEGATION_BIGRAMS or " ".join(phrase) in _NEGATIONS
        has_unmatched_words |= not (values or is_negated or was_negated)
        follows_kind = is_kind
    return AttributeMentions(requested, frozenset(candidates), frozenset(excluded), has_unmatched_words)


def _match_phrases(words: list[str]) -> Iterator[tuple[str, ...]]:
    """Yield the longest known phrase at each position, or else a single word."""
    start = 0
    while start < len(words):
        ngrams = (tuple(words[start : start + length]) for length in range(_MAX_PHRASE_WORDS, 1, -1))
        matches = (ngram for ngram in ngrams if ngram in _VALUES_BY_PHRASE or ngram in _NEGATION_BIGRAMS)
        phrase = next(matches, (words[start],))
        yield phrase
        start += len(phrase)
