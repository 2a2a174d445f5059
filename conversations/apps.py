from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ConversationsConfig(AppConfig):
    name = "conversations"
    verbose_name = _("Conversations")

    def ready(self) -> None:
        """These modules add what deleting and joining accounts must do here, who hears of approvals, and the audit."""
        from conversations.audit import calls, changes, events  # noqa: F401
        from conversations.chats import deletion, joined_accounts  # noqa: F401
        from conversations.pages import inbox, unsent  # noqa: F401

        changes.listen()
