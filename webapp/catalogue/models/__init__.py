from webapp.catalogue.models.corrections import Correction
from webapp.catalogue.models.feature_versions import FeatureVersion
from webapp.catalogue.models.photos import Garment, GarmentFeatureFields, Photo, Role
from webapp.catalogue.models.products import MAX_EXTERNAL_ID_LENGTH, Department, Product, Variant
from webapp.catalogue.models.shops import DEFAULT_SHOP_SLUG, Shop

__all__ = [
    "DEFAULT_SHOP_SLUG",
    "MAX_EXTERNAL_ID_LENGTH",
    "Correction",
    "Department",
    "FeatureVersion",
    "Garment",
    "GarmentFeatureFields",
    "Photo",
    "Product",
    "Role",
    "Shop",
    "Variant",
]
