import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("conversations", "0007_passages_and_long_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="attachment",
            name="tables_text",
            field=models.TextField(blank=True, null=True),
        ),
        migrations.CreateModel(
            name="AttachedTable",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("description", models.JSONField()),
                ("parquet", models.BinaryField()),
                (
                    "attachment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tables",
                        to="conversations.attachment",
                    ),
                ),
            ],
            options={
                "verbose_name": "table",
                "verbose_name_plural": "tables",
                "default_permissions": (),
            },
        ),
    ]
