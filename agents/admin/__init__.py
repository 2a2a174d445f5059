from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from agents.admin import agents, llms, services

__all__ = ["agents", "llms", "services"]

admin.site.site_header = admin.site.site_title = _("Agent Chat administration")
admin.site.index_title = _("Overview")
