"""`street2shop relearn`."""

import time
from typing import TYPE_CHECKING, Any

import click
from tqdm import tqdm

from webapp.cli.connection import connect_to_shop, shop_option

if TYPE_CHECKING:
    from webapp.learning.models import TrainingRun
    from webapp.learning.registry import ModelType


@click.command("relearn")
@click.option("--model", "model_name", metavar="NAME", help="Only this model, as named on the Learning page.")
@click.option("--roll-back", is_flag=True, help="Replace the newest live version with the previous one.")
@shop_option
def relearn_command(model_name: str | None, roll_back: bool, slug: str | None) -> None:
    """Retrain every learned model now, and wait until each is live or rejected."""
    shop = connect_to_shop(slug)
    from webapp.learning.registry import MODEL_REGISTRY

    if model_name is not None and model_name not in MODEL_REGISTRY:
        raise click.ClickException(
            f'There is no model "{model_name}". The models are: {", ".join(MODEL_REGISTRY)}.'
        )
    model_types = [MODEL_REGISTRY[model_name]] if model_name else list(MODEL_REGISTRY.values())
    if roll_back:
        _roll_back_newest_model(shop.pk, model_types)
        return
    # A failure does not stop the other models from being trained.
    failed_names = [model_type.name for model_type in model_types if not _train_model(shop.pk, model_type)]
    if failed_names:
        raise click.ClickException(f"Training failed for: {', '.join(failed_names)}.")


def _roll_back_newest_model(shop_id: int, model_types: list[ModelType[Any]]) -> None:
    from webapp.catalogue.feature_versions import get_or_create_active_feature_version
    from webapp.learning.registry import VersionNotLiveError, get_live_versions, roll_back_model

    live_versions = get_live_versions(get_or_create_active_feature_version(shop_id), model_types)
    if not live_versions:
        raise click.ClickException("No such model is live, so there is nothing to roll back.")
    newest_type = max(model_types, key=lambda model_type: live_versions.get(model_type.name, 0))
    try:
        click.echo(roll_back_model(shop_id, newest_type, live_versions[newest_type.name]))
    except VersionNotLiveError as error:
        raise click.ClickException(str(error)) from error


def _train_model(shop_id: int, model_type: ModelType[Any]) -> bool:
    """Request a training run and wait for it. Return False if it failed."""
    from webapp.learning.runs import request_training

    # A run that is already in progress may predate the latest photos, so request another after it.
    created = False
    while not created:
        run, created = request_training(shop_id, model_type)
        _wait_for_run(run)
        click.echo(run.summary)
    return run.status != run.Status.FAILED


def _wait_for_run(run: TrainingRun) -> None:
    bar_format = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    title = f"Training the {run.model_type} model"
    with tqdm(total=1, desc=title, bar_format=bar_format, delay=1, disable=None) as progress_bar:
        while run.is_unfinished:
            time.sleep(0.25)
            run.refresh_from_db()
            progress_bar.update(run.progress - progress_bar.n)
