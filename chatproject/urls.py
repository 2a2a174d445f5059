from django.contrib import admin
from django.urls import include, path

from conversations.api.root import api

urlpatterns = [
    path("admin/", admin.site.urls),
    path("", include("agents.urls")),
    path("api/", api.urls),
]
