from django.contrib import admin
from django.urls import include, path

from conversations.api import hooks
from conversations.api.root import api
from conversations.api.v1.views import openai_api

urlpatterns = [
    path("api/", api.urls),
    path("v1/", openai_api.urls),
    path("", include("chatproject.accounts.urls")),
    path("admin/", admin.site.urls),
    path("", include("conversations.pages.urls")),
    path("hooks/<path:name>", hooks.receive, name="webhook"),
]
