from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class PublishingConfig(AppConfig):
    name = "conversations.publishing"
    verbose_name = _("Testing")

    def ready(self) -> None:
        from agents.versions.changes import gates
        from conversations.publishing.gate import ScriptGate

        gates[:] = [ScriptGate()]
