from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from agents.admin import embedders, llms, rules, services
from agents.admin.agent import model_admin
from agents.admin.knowledge import model_admin as knowledge

__all__ = ["embedders", "knowledge", "llms", "model_admin", "rules", "services"]

admin.site.site_header = admin.site.site_title = _("Agent Chat administration")
admin.site.index_title = _("Overview")
