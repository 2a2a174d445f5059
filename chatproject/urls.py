from django.contrib import admin
from django.urls import include, path

from conversations.api.root import api
from conversations.attachments.views import attachment
from conversations.exports.views import export_all, export_session
from conversations.programs.openai_api import openai_api

urlpatterns = [
    path("", include("chatproject.accounts.urls")),
    path("admin/", admin.site.urls),
    path("", include("agents.urls")),
    path("", include("conversations.pages.urls")),
    path("api/", api.urls),
    path("v1/", openai_api.urls),
    path("attachments/<uuid:attachment_id>", attachment, name="attachment"),
    path("export/<int:session_id>", export_session, name="export_session"),
    path("export", export_all, name="export_all"),
]
