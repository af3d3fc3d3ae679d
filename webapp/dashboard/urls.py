from django.contrib.auth.views import LogoutView, PasswordChangeView
from django.urls import include, path, reverse_lazy

from webapp.catalogue.models import Role
from webapp.dashboard.views import (
    accounts,
    imports,
    insights,
    jobs,
    learning,
    overview,
    photos,
    products,
    reindex,
    settings,
)

_shop_patterns = [
    path("", overview.show_overview, name="overview"),
    # Products
    path("products/", products.list_products, name="products"),
    path("products/change", products.apply_bulk_action, name="change-products"),
    path("products/export.csv", products.export_csv, name="export"),
    path("products/export.zip", products.export_zip, name="export-with-photos"),
    path("products/upload", photos.upload_photos, {"role": Role.CATALOGUE}, name="upload-catalogue"),
    path("products/<int:product_id>/", products.show_product, name="product"),
    # Photos
    path("auxiliary/", photos.list_auxiliary_photos, name="auxiliary"),
    path("auxiliary/delete", photos.delete_auxiliary_photos, name="delete-auxiliary"),
    path("auxiliary/upload", photos.upload_photos, {"role": Role.AUXILIARY}, name="upload-auxiliary"),
    path("failures/", photos.list_failures, name="failures"),
    path("failures/photos.csv", photos.download_failures, name="download-failures"),
    path("failures/retry", photos.retry_failures, name="retry-failures"),
    path("failures/remove", photos.delete_failures, name="remove-failures"),
    path("photos/<int:photo_id>/", photos.show_photo, name="photo"),
    path("photos/<int:photo_id>/small.jpg", photos.serve_thumbnail, name="photo-thumbnail"),
    path("photos/<int:photo_id>/large.jpg", photos.serve_large_image, name="photo-image"),
    # Imports
    path("import/", imports.create_import, name="import"),
    path("import/<int:job_id>/", imports.preview_import, name="import-preview"),
    path("import/<int:job_id>/pieces", imports.upload_chunk),
    path("import/feeds/<int:feed_id>", imports.apply_feed_action, name="change-feed"),
    path("jobs/", jobs.list_jobs, name="jobs"),
    path("jobs/<int:job_id>/", jobs.show_job, name="job"),
    path("jobs/<int:job_id>/cancel", jobs.cancel_import, name="cancel-job"),
    path("jobs/<int:job_id>/retry", jobs.retry_import, name="retry-job"),
    path("jobs/<int:job_id>/undo", jobs.undo_import, name="undo-job"),
    path("jobs/<int:job_id>/failed-rows.csv", jobs.download_failed_rows, name="failed-rows"),
    # Insights and learning
    path("insights/", insights.show_insights, name="insights"),
    path("insights/log", insights.edit_log_policy, name="log"),
    path("insights/searches.csv", insights.export_search_log, name="export-log"),
    path("learning/", learning.list_models, name="learning"),
    path("learning/<slug:model_name>/relearn", learning.retrain_model, name="relearn"),
    path("learning/<slug:model_name>/<int:version>/roll-back", learning.roll_back_version, name="roll-back"),
    # Settings
    path("settings/", settings.edit_shop, name="settings"),
    path("settings/embedding/", settings.edit_embedding_sites, name="embedding"),
    path("keys/", settings.manage_api_keys, name="keys"),
    path("keys/<int:key_id>/revoke", settings.revoke_api_key, name="revoke-key"),
    path("administrators/", accounts.manage_administrators, name="administrators"),
    path("administrators/<int:user_id>/remove", accounts.remove_administrator, name="remove-administrator"),
    path("invitations/<int:invitation_id>/withdraw", accounts.revoke_invitation, name="withdraw-invitation"),
    path("reindex/", reindex.show_reindex, name="reindex"),
    path("reindex/start", reindex.start_reindex, name="start-reindex"),
    path("reindex/cancel", reindex.cancel_reindex, name="cancel-reindex"),
]

urlpatterns = [
    path("login/", accounts.ThrottledLoginView.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path(
        "password/",
        PasswordChangeView.as_view(
            template_name="dashboard/accounts/password_change.html", success_url=reverse_lazy("manage")
        ),
        name="password",
    ),
    path("join/<slug:secret>/", accounts.accept_invitation, name="join"),
    path("manage/", overview.redirect_to_first_shop, name="manage"),
    path("manage/<slug:slug>/", include(_shop_patterns)),
]
