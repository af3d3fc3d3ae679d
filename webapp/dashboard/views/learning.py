"""Lists, retrains and rolls back a shop's learned models."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts.decorators import shop_administrator_required
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.models import Shop
from webapp.learning.models import TrainingRun
from webapp.learning.registry import (
    MODEL_REGISTRY,
    ModelType,
    VersionNotLiveError,
    get_live_versions,
    roll_back_model,
)
from webapp.learning.runs import is_paused, request_training

_MAX_PREVIOUS_VERSIONS = 5


@shop_administrator_required
@require_safe
def list_models(request: HttpRequest, shop: Shop) -> HttpResponse:
    live_versions = get_live_versions(get_or_create_active_feature_version(shop.pk), MODEL_REGISTRY.values())
    models = [
        {
            "type": model_type,
            "live_version": live_versions.get(model_type.name),
            "is_paused": is_paused(shop.pk, model_type),
            "runs": _get_recent_runs(shop, model_type),
        }
        for model_type in MODEL_REGISTRY.values()
    ]
    is_busy = shop.training_runs.filter(status__in=TrainingRun.UNFINISHED).exists()
    return render(request, "dashboard/learning.html", {"shop": shop, "models": models, "is_busy": is_busy})


@shop_administrator_required
@require_POST
def retrain_model(request: HttpRequest, shop: Shop, model_name: str) -> HttpResponse:
    request_training(shop.pk, _get_model_type_or_404(model_name))
    return redirect("learning", shop.slug)


@shop_administrator_required
@require_POST
def roll_back_version(request: HttpRequest, shop: Shop, model_name: str, version: int) -> HttpResponse:
    try:
        messages.info(request, roll_back_model(shop.pk, _get_model_type_or_404(model_name), version))
    except VersionNotLiveError as error:
        messages.info(request, str(error))
    return redirect("learning", shop.slug)


def _get_recent_runs(shop: Shop, model_type: ModelType[Any]) -> list[TrainingRun]:
    """Return the latest run, followed by the most recent earlier runs that produced a model."""
    runs = list(shop.training_runs.filter(model_type=model_type.name).order_by("-pk"))
    return runs[:1] + [run for run in runs[1:] if run.score is not None][:_MAX_PREVIOUS_VERSIONS]


def _get_model_type_or_404(name: str) -> ModelType[Any]:
    if name not in MODEL_REGISTRY:
        raise Http404
    return MODEL_REGISTRY[name]
