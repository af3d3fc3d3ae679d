from django.urls import include, path

from webapp.storefront import embedding, images, samples, views

_shop_patterns = [
    path("", views.show_home_page, name="shop"),
    path("results", views.show_results, name="page-results"),
    path("search", views.upload_photos, name="page-upload"),
    path("sample", views.search_sample, name="page-sample"),
    path("add-photo", views.add_photo, name="page-add-photo"),
    path("box", views.submit_box, name="page-box"),
    path("forget", views.delete_photos, name="page-forget"),
    path("searches/<uuid:search_id>/photo", views.serve_query_photo, name="page-photo"),
    path("searches/<uuid:search_id>/<int:garment_index>/clicks", views.record_click, name="page-click"),
    path("embed", embedding.show_embedded_page, name="embedded"),
    path("embed.js", embedding.serve_embed_script, name="embed-script"),
]

urlpatterns = [
    path("", views.show_home_page, name="home"),
    path("shops/<slug:slug>/", include(_shop_patterns)),
    path("samples/<slug:name>.jpg", samples.serve_sample_image, name="sample-image"),
    path("photos/<int:shop_id>/<slug:digest>/<int:width>.jpg", images.serve_card_image, name="card-image"),
]
