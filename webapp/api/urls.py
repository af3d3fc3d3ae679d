from django.urls import path

from webapp.api import schema
from webapp.api.imports import views as imports
from webapp.api.products import views as products
from webapp.api.search import views as search

urlpatterns = [
    path("docs", schema.show_reference, name="api-reference"),
    path("openapi.json", schema.serve_schema, name="api-schema"),
    path("search", search.SearchView.as_view()),
    path("matches", search.MatchListView.as_view()),
    path("clicks", search.ClickView.as_view()),
    path("refine", search.RefineView.as_view()),
    path("similar", search.SimilarProductsView.as_view()),
    path("also-liked", search.RecommendationView.as_view()),
    path("detect", search.DetectView.as_view()),
    path("filters", search.FilterChoicesView.as_view()),
    path("searches/<uuid:search_id>", search.SearchDetailView.as_view()),
    path("searches/<uuid:search_id>/box", search.BoxSearchView.as_view()),
    path("searches/<uuid:search_id>/photo", search.QueryPhotoView.as_view()),
    path("products", products.ProductListView.as_view()),
    path("products/delete", products.ProductDeleteView.as_view()),
    path("imports", imports.ImportListView.as_view()),
    path("imports/<int:job_id>", imports.ImportDetailView.as_view(), name="api-import"),
    path("imports/<int:job_id>/rows", imports.RowListView.as_view()),
    path("imports/<int:job_id>/failed-rows", imports.FailedRowListView.as_view()),
    path("imports/<int:job_id>/failed-rows.csv", imports.FailedRowTableView.as_view()),
    path("imports/<int:job_id>/undo", imports.ImportUndoView.as_view()),
    path("imports/<int:job_id>/start", imports.ImportStartView.as_view()),
    path("imports/<int:job_id>/cancel", imports.ImportCancelView.as_view()),
    path("imports/<int:job_id>/retry", imports.ImportRetryView.as_view()),
]
