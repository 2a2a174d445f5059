from typing import Any

import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

CHANGE = 2  # of LogEntry.action_flag
ACTIONS = {1: "added", CHANGE: "changed", 3: "deleted"}
KINDS = {"accounts.user": "grant", "auth.group": "grant", "accounts.apitoken": "token"}


def move_from_admin_history(apps: Any, _schema_editor: Any) -> None:
    """Their wording is in the reader's language. But nobody can edit a session, so every change of one is a reading."""
    record, session = apps.get_model("conversations", "AuditRecord"), apps.get_model("conversations", "Session")
    entries = apps.get_model("admin", "LogEntry").objects.filter(
        content_type__app_label="conversations", content_type__model="session", action_flag=CHANGE
    )
    for entry in entries.select_related("user").order_by("pk").iterator():
        author = session.objects.filter(pk=entry.object_id).values_list("user__username", flat=True).first()
        record.objects.create(
            at=entry.action_time,
            kind="reading",
            action="conversation",
            user_id=entry.user_id,
            user=entry.user.username,
            via="admin",
            affected_user=author or "",
            session_id=int(entry.object_id),
        )
    entries.delete()


def copy_admin_history(apps: Any, _schema_editor: Any) -> None:
    """The admin's own history goes with the member of staff who made it."""
    record, entries = apps.get_model("conversations", "AuditRecord"), apps.get_model("admin", "LogEntry").objects
    for entry in entries.select_related("user", "content_type").order_by("pk").iterator():
        label = f"{entry.content_type.app_label}.{entry.content_type.model}" if entry.content_type else ""
        record.objects.create(
            at=entry.action_time,
            kind=KINDS.get(label, "configuration"),
            action=ACTIONS[entry.action_flag],
            user_id=entry.user_id,
            user=entry.user.username,
            via="admin",
            subject_type=label,
            subject_id=(entry.object_id or "")[:64],
            # A script's name can quote a chat.
            subject=f"#{entry.object_id}" if label == "publishing.storedscript" else entry.object_repr,
            affected_user=entry.object_repr[:150] if label == "accounts.user" else "",
            details={"admin_history": entry.change_message} if entry.change_message else None,
        )


def fill(apps: Any, schema_editor: Any) -> None:
    move_from_admin_history(apps, schema_editor)
    copy_admin_history(apps, schema_editor)


class Migration(migrations.Migration):
    dependencies = [
        ("admin", "0003_logentry_add_action_flag_choices"),
        ("contenttypes", "0002_remove_content_type_name"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
        ("conversations", "0002_deleted_chats_file_order_and_last_branch"),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditRecord",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="when")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("call", "Tool call"),
                            ("configuration", "Configuration"),
                            ("grant", "Account or grant"),
                            ("token", "Token"),
                            ("publication", "Publication"),
                            ("reading", "Reading"),
                        ],
                        max_length=20,
                        verbose_name="kind",
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("added", "Added"),
                            ("changed", "Changed"),
                            ("deleted", "Deleted"),
                            ("joined", "Joined two accounts"),
                            ("started", "Started"),
                            ("conversation", "Read the conversation"),
                            ("request", "Read what a model was sent"),
                            ("error", "Read a provider's error"),
                            ("feedback", "Read a rated reply"),
                            ("copy", "Made a script of it"),
                            ("script", "Opened a private script"),
                            ("run", "Ran a private script"),
                            ("result", "Read a private result of a script"),
                            ("schedule", "Read a user's own schedule"),
                        ],
                        max_length=20,
                        verbose_name="what",
                    ),
                ),
                ("user_id", models.PositiveBigIntegerField(null=True, verbose_name="person's id")),
                ("user", models.CharField(blank=True, max_length=150, verbose_name="person")),
                ("via", models.CharField(blank=True, max_length=50, verbose_name="way in")),
                ("subject_type", models.CharField(blank=True, max_length=100, verbose_name="type")),
                ("subject_id", models.CharField(blank=True, max_length=64, verbose_name="its id")),
                ("subject", models.CharField(blank=True, max_length=255, verbose_name="subject")),
                ("affected_user", models.CharField(blank=True, max_length=150, verbose_name="concerns")),
                ("changes", models.JSONField(null=True, verbose_name="changes")),
                ("details", models.JSONField(null=True, verbose_name="details")),
                ("agent", models.CharField(blank=True, max_length=100, verbose_name="agent")),
                ("agent_version", models.CharField(blank=True, max_length=20, verbose_name="version")),
                ("service", models.CharField(blank=True, max_length=100, verbose_name="service")),
                ("tool", models.CharField(blank=True, max_length=255, verbose_name="tool")),
                ("arguments", models.JSONField(null=True, verbose_name="arguments")),
                ("requested_at", models.DateTimeField(null=True, verbose_name="requested")),
                ("decided_by", models.CharField(blank=True, max_length=500, verbose_name="decided by")),
                (
                    "decided_as",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("owner", "The person who asked"),
                            ("approver", "An approver"),
                            ("allowance", "An allowance for the chat"),
                            ("list", "A script's list"),
                            ("nobody", "Nobody could be asked"),
                        ],
                        max_length=20,
                        verbose_name="decided as",
                    ),
                ),
                ("decided_at", models.DateTimeField(null=True, verbose_name="decided")),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("waiting", "Waiting"),
                            ("ok", "Ran"),
                            ("error", "Failed"),
                            ("unknown", "Unknown"),
                            ("denied", "Denied"),
                            ("withdrawn", "Withdrawn"),
                            ("expired", "Expired"),
                            ("abandoned", "Abandoned"),
                            ("skipped", "Not run"),
                        ],
                        max_length=20,
                        verbose_name="outcome",
                    ),
                ),
                ("session_id", models.PositiveBigIntegerField(null=True, verbose_name="session")),
                ("turn_id", models.PositiveBigIntegerField(null=True, verbose_name="turn")),
                ("call_id", models.CharField(max_length=20, null=True, verbose_name="call")),
            ],
            options={
                "verbose_name": "audit record",
                "verbose_name_plural": "audit records",
                "ordering": ["-at", "-pk"],
                "default_permissions": ("view",),
                "indexes": [
                    models.Index(fields=["at"], name="audit_by_time"),
                    models.Index(fields=["kind", "at"], name="audit_by_kind"),
                    models.Index(fields=["user", "at"], name="audit_by_user"),
                    models.Index(fields=["affected_user", "at"], name="audit_by_affected_user"),
                    models.Index(fields=["decided_as", "at"], name="audit_by_decided_as"),
                    models.Index(fields=["agent", "at"], name="audit_by_agent"),
                    models.Index(fields=["service", "at"], name="audit_by_service"),
                    models.Index(fields=["tool", "at"], name="audit_by_tool"),
                    models.Index(fields=["outcome", "at"], name="audit_by_outcome"),
                    models.Index(fields=["session_id", "at"], name="audit_by_session"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("turn_id", "call_id"), name="one_audit_record_per_call")
                ],
            },
        ),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
