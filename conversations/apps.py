from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ConversationsConfig(AppConfig):
    name = "conversations"
    verbose_name = _("Conversations")

    def ready(self) -> None:
        """These modules hook into deleting and joining accounts, approvals, the audit and the config file."""
        from conversations.audit import calls, changes, events  # noqa: F401
        from conversations.chats import deletion, joined_accounts  # noqa: F401
        from conversations.pages import inbox, unsent  # noqa: F401
        from conversations.triggers import config  # noqa: F401

        changes.listen()
