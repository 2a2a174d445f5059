import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0005_standing_instructions"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="runner",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="script_members",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
    ]
