from django.urls import include, path

from webapp.catalogue.thumbnails import serve_public_thumbnail

urlpatterns = [
    path("api/v1/", include("webapp.api.urls")),
    path("photos/<int:shop_id>/<slug:digest>.jpg", serve_public_thumbnail, name="thumbnail"),
    path("", include("webapp.storefront.urls")),
    path("", include("webapp.dashboard.urls")),
]

handler400 = "webapp.core.errors.handle_bad_request"
handler404 = "webapp.core.errors.handle_not_found"
handler500 = "webapp.core.errors.handle_server_error"
