"""Pages that we add to the admin."""

from typing import Any

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest
from django.template.response import TemplateResponse


def admin_page(request: HttpRequest, model: type[Model], template: str, context: dict[str, Any]) -> TemplateResponse:
    """A page with the admin's menu, among those of `model`."""
    return TemplateResponse(request, template, admin.site.each_context(request) | {"opts": model._meta} | context)
