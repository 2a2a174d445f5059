from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("conversations", "0005_cached_tokens"),
    ]

    operations = [
        migrations.AddField(
            model_name="attachment",
            name="encoding",
            field=models.CharField(blank=True, db_default="", max_length=30),
        ),
        migrations.AddField(
            model_name="attachment",
            name="first_line",
            field=models.TextField(blank=True, db_default=""),
        ),
        migrations.AddField(
            model_name="attachment",
            name="omissions",
            field=models.JSONField(db_default=[], default=list),
        ),
    ]
