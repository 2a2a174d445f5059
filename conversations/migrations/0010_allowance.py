import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0012_ask_each_time"),
        ("conversations", "0009_approval_requests"),
    ]

    operations = [
        migrations.CreateModel(
            name="Allowance",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool_identity", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="allowances",
                        to="conversations.session",
                    ),
                ),
                (
                    "tool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="allowances", to="agents.tool"
                    ),
                ),
            ],
            options={
                "verbose_name": "tool allowed for a chat",
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("session", "tool"), name="one_allowance_per_tool")],
            },
        ),
    ]
