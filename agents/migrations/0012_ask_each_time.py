from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0011_standing_instructions"),
    ]

    operations = [
        migrations.AddField(
            model_name="tool",
            name="ask_each_time",
            field=models.BooleanField(db_default=False, default=False, verbose_name="ask each time"),
        ),
    ]
