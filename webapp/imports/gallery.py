"""Merges a record's photos into a product's gallery and into its variants."""

from collections.abc import Mapping

from webapp.imports.plans import PhotoRef, ProductPlan, RowPlan


def merge_photos(
    plan: ProductPlan,
    photos_by_name: Mapping[str, PhotoRef],
    variant_photo_names: Mapping[RowPlan, str],
    is_partial: bool,
    is_snapshot: bool,
) -> None:
    """Replace the gallery with the listed photos, or add them to it if `is_partial`.

    A photo that a variant still refers to is never removed.
    """
    for photo in photos_by_name.values():
        plan.photos.setdefault(photo.digest, photo)
    listed = list(dict.fromkeys(photo.digest for photo in photos_by_name.values()))
    stored = plan.stored["photos"]
    # While a listed file is unavailable, the product keeps its old photos, so that a typo loses no data.
    has_unavailable = any(plan.photos[digest].error_message for digest in listed)
    for variant, name in variant_photo_names.items():
        if name:
            photo = plan.photos[photos_by_name[name].digest]
            if not (photo.error_message and _is_available(plan, variant.stored["photo"])):
                variant["photo"] = photo.digest
        elif is_snapshot and not has_unavailable and variant["photo"] not in listed:
            variant["photo"] = None
    if listed == stored:
        return
    if is_partial:
        replaced = {variant.stored["photo"] for variant in plan.variants if "photo" in variant.changes}
        retained = [
            digest
            for digest in stored
            if digest in listed
            or not (digest in replaced or _is_failed_attempt(plan, digest, photos_by_name))
        ]
        gallery = retained + listed
    elif has_unavailable:
        gallery = listed + [digest for digest in stored if _is_available(plan, digest)]
    else:
        gallery = listed
        # Variants that all share one photo, such as the sizes of one colour, follow its replacement.
        shared = {variant["photo"] for variant in plan.variants}
        if not variant_photo_names and len(shared) == 1 and shared.isdisjoint([None, *listed]):
            for variant in plan.variants:
                variant["photo"] = listed[0]
    set_gallery(plan, gallery)


def set_gallery(plan: ProductPlan, digests: list[str]) -> None:
    """Set the product's photos to `digests`, followed by any others that its variants refer to."""
    variant_digests = {variant["photo"] for variant in plan.variants if not variant.is_deleted}
    plan["photos"] = list(
        dict.fromkeys([*digests, *(digest for digest in plan.photos if digest in variant_digests)])
    )


def _is_available(plan: ProductPlan, digest: str | None) -> bool:
    return digest is not None and not plan.photos[digest].error_message


def _is_failed_attempt(plan: ProductPlan, digest: str, photos_by_name: Mapping[str, PhotoRef]) -> bool:
    return not _is_available(plan, digest) and plan.photos[digest].name in photos_by_name
