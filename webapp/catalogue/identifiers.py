"""The one normalisation of product ids, SKUs and barcodes."""

import re
import unicodedata

# Spreadsheets and Shopify prefix digits with an apostrophe to mark them as text.
_TEXT_MARKER = re.compile(r"\A'+(?=[0-9]+\Z)")
_ZERO_WIDTH_CHARACTERS = re.compile("[\u200b\u2060\ufeff]")


def normalize_id(text: str) -> str:
    """Return the NFC form of `text` without surrounding whitespace. Case and leading zeros are significant.

    Ids are stored in this form, so a change to it needs a data migration.
    """
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ZERO_WIDTH_CHARACTERS.sub("", text))
    return _TEXT_MARKER.sub("", text.strip())
