"""`street2shop status`."""

import json

import click

from webapp.cli.connection import connect_to_shop, shop_option


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@shop_option
def status_command(as_json: bool, slug: str | None) -> None:
    """Show product counts and indexing progress."""
    shop = connect_to_shop(slug)
    from webapp.catalogue.feature_versions import get_or_create_active_feature_version
    from webapp.catalogue.models import Role
    from webapp.catalogue.selectors import count_photos
    from webapp.index.models import StoredIndex
    from webapp.learning.registry import get_live_version
    from webapp.reindexing.service import get_reindex_progress
    from webapp.training.transfer import TRANSFER

    photo_counts = count_photos(shop)
    feature_version = get_or_create_active_feature_version(shop.pk)
    reindex_progress = get_reindex_progress(shop.pk)
    indexes = StoredIndex.objects.filter(feature_version_id=feature_version.id)
    status = {
        "products": shop.products.count(),
        "photos_indexed": photo_counts.indexed,
        "photos_pending": photo_counts.pending,
        "photos_failed": photo_counts.failed,
        "photos_not_clothing": photo_counts.not_clothing,
        "photos_to_reindex": reindex_progress.total - reindex_progress.done if reindex_progress else None,
        "garments_in_index": sum(index.garment_count for index in indexes if index.is_usable),
        "auxiliary_photos": count_photos(shop, Role.AUXILIARY).total,
        "transfer_version": get_live_version(feature_version, TRANSFER),
    }
    if as_json:
        click.echo(json.dumps(status))
        return
    for name, value in status.items():
        click.echo(f"{name.replace('_', ' '):<20}{'none' if value is None else f'{value:,}':>10}")
