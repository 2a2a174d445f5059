from django.urls import path

from agents import views

urlpatterns = [
    path("oauth/<int:service_id>/connect", views.oauth_connect, name="oauth_connect"),
    path("oauth/<int:service_id>/disconnect", views.oauth_disconnect, name="oauth_disconnect"),
    # Each authorization server gets an address of its own, so that none can pass off another's code.
    path("oauth/<int:service_id>/<str:issuer_hash>/callback", views.oauth_callback, name="oauth_callback"),
]
