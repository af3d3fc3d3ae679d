from django.apps import AppConfig


class TrainingConfig(AppConfig):
    name = "webapp.training"

    def ready(self) -> None:
        from webapp.learning.registry import MODEL_REGISTRY
        from webapp.training.adaptation import ADAPTATION
        from webapp.training.pair_metric import PAIR_METRIC
        from webapp.training.recommender import RECOMMENDER
        from webapp.training.tagger import PSEUDO_CLASSES, TAGGER
        from webapp.training.transfer import TRANSFER

        # Models are trained and applied in this order, and each may depend on the live models before it.
        for model_type in ADAPTATION, TRANSFER, TAGGER, PSEUDO_CLASSES, PAIR_METRIC, RECOMMENDER:
            MODEL_REGISTRY[model_type.name] = model_type
