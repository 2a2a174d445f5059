from django.contrib import admin
from django.contrib.admin import apps


class AdminConfig(apps.SimpleAdminConfig):
    """Leaves finding the admin classes to the site. They import the whole product, which most commands do not need."""

    default_site = "chatproject.admin.site.AdminSite"

    def ready(self) -> None:
        super().ready()
        admin.site.name  # noqa: B018 - makes the site, since Django checks only those that exist
