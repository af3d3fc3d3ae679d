"""Translatable text for shoppers: the names of attributes and parts, and error messages."""

from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_noop as _

from s2s_engine.photos import MAX_PHOTO_BYTES, MAX_PHOTO_PIXELS
from webapp.core.errors import RequestError
from webapp.search.types import MAX_PHOTOS

ATTRIBUTE_LABELS = {
    "colour": _("Colour"),
    "pattern": _("Pattern"),
    "material": _("Material"),
    "upper_kind": _("Type"),
    "sleeve_length": _("Sleeves"),
    "neckline": _("Neckline"),
    "collar": _("Collar"),
    "front_opening": _("Front"),
    "upper_length": _("Length"),
    "upper_fit": _("Fit"),
    "lower_kind": _("Type"),
    "lower_length": _("Length"),
    "lower_fit": _("Fit"),
    "waist": _("Waist"),
    "detail": _("Detail"),
}

# Each label is shown under a product without the name of its attribute.
VALUE_LABELS = {
    "colour": {
        "black": _("black"), "grey": _("grey"), "white": _("white"), "beige": _("beige"),
        "brown": _("brown"), "red": _("red"), "pink": _("pink"), "orange": _("orange"),
        "yellow": _("yellow"), "green": _("green"), "blue": _("blue"), "navy": _("navy"),
        "purple": _("purple"),
    },
    "pattern": {
        "plain": _("plain"), "striped": _("striped"), "checked": _("checked"), "floral": _("floral"),
        "dotted": _("dotted"), "animal print": _("animal print"), "graphic": _("graphic"),
        "patterned": _("patterned"),
    },
    "material": {
        "cotton": _("cotton"), "denim": _("denim"), "knit": _("knit"), "wool": _("wool"),
        "leather": _("leather"), "silk": _("silk"), "lace": _("lace"), "velvet": _("velvet"),
        "fur": _("fur"), "nylon": _("nylon"),
    },
    "upper_kind": {
        "t-shirt": _("t-shirt"), "tank top": _("tank top"), "shirt": _("shirt"), "blouse": _("blouse"),
        "sweater": _("sweater"), "cardigan": _("cardigan"), "sweatshirt": _("sweatshirt"),
        "blazer": _("blazer"), "jacket": _("jacket"), "coat": _("coat"), "dress": _("dress"),
    },
    "sleeve_length": {
        "sleeveless": _("sleeveless"), "short": _("short sleeves"), "long": _("long sleeves"),
    },
    "neckline": {
        "round": _("round neck"), "v-neck": _("v-neck"), "scoop": _("scoop neck"),
        "square": _("square neck"), "high": _("high neck"), "off-shoulder": _("off-shoulder"),
    },
    "collar": {
        "none": _("no collar"), "shirt collar": _("shirt collar"), "lapels": _("lapels"),
        "stand collar": _("stand collar"), "hood": _("hood"),
    },
    "front_opening": {
        "none": _("closed front"), "buttons": _("buttons"), "zip": _("zip"), "open": _("open front"),
        "wrap": _("wrap front"),
    },
    "upper_length": {
        "cropped": _("cropped"), "hip": _("hip length"), "thigh": _("thigh length"),
        "knee": _("knee length"), "ankle": _("ankle length"),
    },
    "upper_fit": {
        "fitted": _("fitted"), "regular": _("regular fit"), "loose": _("loose fit"),
    },
    "lower_kind": {
        "jeans": _("jeans"), "trousers": _("trousers"), "joggers": _("joggers"), "leggings": _("leggings"),
        "shorts": _("shorts"), "skirt": _("skirt"), "jumpsuit": _("jumpsuit"),
    },
    "lower_length": {
        "thigh": _("thigh length"), "knee": _("knee length"), "calf": _("calf length"),
        "ankle": _("ankle length"),
    },
    "lower_fit": {
        "slim": _("slim fit"), "straight": _("straight fit"), "wide": _("wide fit"), "flared": _("flared"),
    },
    "waist": {
        "high": _("high waist"), "regular": _("regular waist"), "drawstring": _("drawstring"),
        "belted": _("belted"),
    },
    "detail": {
        "none": _("no trimming"), "ruffles": _("ruffles"), "pleats": _("pleats"), "rips": _("rips"),
        "embroidery": _("embroidery"), "sequins": _("sequins"),
    },
}  # fmt: skip

PART_LABELS = {
    "collar": _("collar"),
    "shoulders": _("shoulders"),
    "sleeves": _("sleeves"),
    "chest": _("chest"),
    "waist": _("waist"),
    "hem": _("hem"),
    "thighs": _("thighs"),
    "knees": _("knees"),
    "legs": _("legs"),
}

REGION_LABELS = {"upper": _("top"), "lower": _("bottom")}
DEPARTMENT_LABELS = {
    "women": _("Women"),
    "men": _("Men"),
    "unisex": _("Unisex"),
    "kids": _("Kids"),
    "adults": _("Adults"),
}

_ERROR_PARAMETERS = {
    "megabytes": MAX_PHOTO_BYTES // 10**6,
    "megapixels": MAX_PHOTO_PIXELS // 10**6,
    "photos": MAX_PHOTOS,
}
_EXPIRED_MESSAGE = _("That search has expired, or was made in another browser. Choose the photo again.")
_BUSY_MESSAGE = _("The search is very busy just now. Try again in a moment.")
_ERROR_MESSAGES = {
    "no_photo": _("Choose a photo first."),
    "too_many_photos": _("Choose up to %(photos)d photos of one garment."),
    "empty": _("That file is empty. Try another photo."),
    "not_an_image": _("That file is not a photo that we can read. Try a JPEG, PNG, WebP, AVIF or HEIC."),
    "truncated": _("That photo is cut short or damaged. Try another."),
    "too_large": _("That photo is over %(megabytes)d MB or %(megapixels)d megapixels. Try a smaller one."),
    "nothing_in_box": _("We see no clothing in that box. Draw it round the whole garment."),
    "no_such_garment": _("We see no garment of this kind in that photo. Try another."),
    "photo_gone": _("Your photo has been deleted. Choose it again to search in it."),
    "unknown_product": _("The shop no longer offers that product. Start a new search."),
    "no_cookie": _("Searching by photo needs a cookie. Allow them for this site, and try again."),
    "unknown_search": _EXPIRED_MESSAGE,
    "outdated_search": _EXPIRED_MESSAGE,
    "overloaded": _BUSY_MESSAGE,
    "unavailable": _BUSY_MESSAGE,
}
_DEFAULT_ERROR_MESSAGE = _("We cannot make sense of that search. Start a new one.")


def get_attribute_label(attribute: str) -> str:
    return gettext(ATTRIBUTE_LABELS[attribute])


def get_value_label(attribute: str, value: str) -> str:
    return gettext(VALUE_LABELS[attribute][value])


def get_error_message(code: str) -> str:
    return gettext(_ERROR_MESSAGES.get(code, _DEFAULT_ERROR_MESSAGE)) % _ERROR_PARAMETERS


def translate_error(error: RequestError) -> RequestError:
    """Return a copy of `error` whose message is written for a shopper, in the active language."""
    if error.code == "throttled":
        message = ngettext(
            "That was a lot of searches. Try again in %(seconds)d second.",
            "That was a lot of searches. Try again in %(seconds)d seconds.",
            error.retry_after,
        ) % {"seconds": error.retry_after}
    else:
        message = get_error_message(error.code)
    return RequestError(error.status, error.code, message, error.retry_after)
