"""Identifies colour and size among a variant's options, whose names differ by shop and language."""

import re
from collections.abc import Iterable

from webapp.imports.readers.tables import normalize_header
from webapp.imports.readers.values import build_named_tags

_COLOUR_NAME = re.compile("colou?r|farbe|couleur|kleur|^cor(es)?$|^farg|^farve|^kolor")
_SIZE_NAME = re.compile("size|grosse|groesse|taille|talla|taglia|maat|tamanho|storlek|storrelse|rozmiar")


def extract_colour_and_size(options: Iterable[tuple[str, str]]) -> dict[str, str]:
    values_by_field: dict[str, list[str]] = {"colour": [], "size": []}
    for name, value in options:
        if value and _COLOUR_NAME.search(normalize_header(name)):
            values_by_field["colour"].append(value)
        elif value and _SIZE_NAME.search(normalize_header(name)):
            values_by_field["size"].append(value)
    return {name: " / ".join(values) for name, values in values_by_field.items()}


def extract_option_tags(options: Iterable[tuple[str, str]]) -> list[str]:
    """Return the options other than colour and size as tags."""
    return build_named_tags(
        (name, value)
        for name, value in options
        if not (_COLOUR_NAME.search(normalize_header(name)) or _SIZE_NAME.search(normalize_header(name)))
    )
