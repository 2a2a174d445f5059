import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import chatproject.core.cron
import chatproject.core.encryption
import conversations.models.trigger


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0012_ask_each_time"),
        ("conversations", "0010_allowance"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="message",
            name="delivery",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="session",
            name="is_unread",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AlterField(
            model_name="turn",
            name="source",
            field=models.CharField(
                choices=[
                    ("page", "Chat page"),
                    ("api", "Session API"),
                    ("chat_api", "Stateless chat API"),
                    ("openai", "OpenAI-compatible API"),
                    ("mcp", "MCP server"),
                    ("command", "Command line"),
                    ("script", "Scripted chat"),
                    ("trigger", "Trigger"),
                ],
                max_length=20,
                verbose_name="source",
            ),
        ),
        migrations.CreateModel(
            name="Trigger",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.SlugField(blank=True, db_index=False, max_length=60, verbose_name="name")),
                ("prompt", models.TextField(blank=True, verbose_name="prompt")),
                ("own_prompt", models.TextField(blank=True, editable=False)),
                (
                    "schedule",
                    models.CharField(
                        blank=True,
                        max_length=200,
                        validators=[chatproject.core.cron.validate_expression],
                        verbose_name="schedule",
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        default=conversations.models.trigger.default_zone,
                        max_length=64,
                        validators=[chatproject.core.cron.validate_zone],
                        verbose_name="time zone",
                    ),
                ),
                (
                    "secret",
                    chatproject.core.encryption.EncryptedField(
                        blank=True, default="", serialize=False, verbose_name="secret"
                    ),
                ),
                ("mail_every_run", models.BooleanField(default=False, verbose_name="mail the user after every run")),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                (
                    "pause",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("user", "Paused by its user"),
                            ("staff", "Paused by staff"),
                            ("config", "Paused in the config file"),
                            ("failures", "Paused after repeated failures"),
                            ("deactivated", "Paused when its user was deactivated"),
                            ("restored", "Paused when a backup was restored"),
                        ],
                        editable=False,
                        max_length=20,
                        verbose_name="why it is paused",
                    ),
                ),
                ("next_at", models.DateTimeField(db_index=True, editable=False, null=True, verbose_name="next time")),
                (
                    "failures",
                    models.PositiveSmallIntegerField(default=0, editable=False, verbose_name="failures in a row"),
                ),
                ("failed_at", models.DateTimeField(editable=False, null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="triggers",
                        to="agents.agent",
                        verbose_name="agent",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="triggers",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "trigger",
                "verbose_name_plural": "triggers",
            },
        ),
        migrations.CreateModel(
            name="TriggerRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "cause",
                    models.CharField(
                        choices=[("schedule", "Schedule"), ("webhook", "Webhook"), ("by_hand", "Run now")],
                        max_length=10,
                        verbose_name="started by",
                    ),
                ),
                ("due_at", models.DateTimeField(null=True, verbose_name="due")),
                ("times", models.PositiveIntegerField(default=1)),
                ("delivery", models.CharField(max_length=64, null=True)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="started")),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended")),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("interrupted", "Queued"),
                            ("running", "Running"),
                            ("awaiting_approval", "Awaiting approval"),
                            ("complete", "Complete"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                            ("skipped", "Skipped"),
                        ],
                        max_length=20,
                        verbose_name="outcome",
                    ),
                ),
                ("note", models.TextField(blank=True, verbose_name="note")),
                ("attempt_at", models.DateTimeField(null=True)),
                ("session_id", models.PositiveBigIntegerField(null=True, verbose_name="session")),
                (
                    "trigger",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="conversations.trigger",
                        verbose_name="trigger",
                    ),
                ),
                (
                    "turn",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="conversations.turn",
                        verbose_name="turn",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "trigger run",
                "verbose_name_plural": "trigger runs",
                "ordering": ["-pk"],
                "default_permissions": (),
            },
        ),
        migrations.AddConstraint(
            model_name="trigger",
            constraint=models.UniqueConstraint(
                condition=models.Q(("name", ""), _negated=True),
                fields=("name",),
                name="one_trigger_per_name",
                violation_error_message="Another trigger has this name.",
            ),
        ),
        migrations.AddIndex(
            model_name="triggerrun",
            index=models.Index(fields=["trigger", "started_at"], name="runs_by_start"),
        ),
        migrations.AddIndex(
            model_name="triggerrun",
            index=models.Index(condition=models.Q(("ended_at", None)), fields=["trigger"], name="open_runs"),
        ),
        migrations.AddConstraint(
            model_name="triggerrun",
            constraint=models.UniqueConstraint(fields=("trigger", "due_at"), name="one_run_per_time"),
        ),
        migrations.AddConstraint(
            model_name="triggerrun",
            constraint=models.UniqueConstraint(fields=("trigger", "delivery"), name="one_run_per_delivery"),
        ),
    ]
