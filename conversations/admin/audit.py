from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from conversations.admin.base import ReadOnly
from conversations.models import AuditRecord


@admin.register(AuditRecord)
class AuditRecordAdmin(ReadOnly, admin.ModelAdmin):
    list_display = ["at", "user", "kind", "action", "subject", "outcome"]
    search_fields = ["user", "affected_user", "=session_id"]
    show_full_result_count = False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # not even for superusers, whose doings it records too
