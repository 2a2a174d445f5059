from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from chatproject.admin import held_forms, sections
from chatproject.admin.hidden_fields import guarded


class AdminSite(admin.AdminSite):
    def register(self, model_or_iterable: Any, admin_class: Any = None, **options: Any) -> None:
        """Guards each admin here, so that a new one cannot forget to."""
        super().register(model_or_iterable, guarded(admin_class or admin.ModelAdmin), **options)

    def get_urls(self) -> list[Any]:
        admin.autodiscover()
        return super().get_urls()

    def check(self, app_configs: Any) -> list[Any]:
        admin.autodiscover()
        return super().check(app_configs)

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """By section. An admin can have a `menu_name` that says more than its model's name."""
        apps = super().get_app_list(request, app_label)
        for entry in (entry for app in apps for entry in app["models"]):
            opts = entry["model"]._meta
            entry["name"] = getattr(self.get_model_admin(entry["model"]), "menu_name", entry["name"])
            entry["model_name"] = opts.verbose_name
            entry["is_current"] = f"/{opts.app_label}/{opts.model_name}/" in request.path
        return apps if app_label else sections.arranged(apps, request)

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        protected = super().admin_view(view, cacheable)

        @wraps(protected)
        def keeping_forms(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if not request.user.is_authenticated and (to_its_page := held_forms.hold(request)):
                return to_its_page
            return protected(request, *args, **kwargs)

        return keeping_forms
