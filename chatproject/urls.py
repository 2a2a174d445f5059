from django.contrib import admin
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from conversations.api.root import api
from conversations.attachments.views import attachment
from conversations.exports.views import export_all, export_session
from conversations.programs.openai_api import openai_api

urlpatterns = [
    path("admin/", admin.site.urls),
    path("", include("agents.urls")),
    path("login", LoginView.as_view(redirect_authenticated_user=True), name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("", include("conversations.pages.urls")),
    path("api/", api.urls),
    path("v1/", openai_api.urls),
    path("attachments/<uuid:attachment_id>", attachment, name="attachment"),
    path("export/<int:session_id>", export_session, name="export_session"),
    path("export", export_all, name="export_all"),
]
