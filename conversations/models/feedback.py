from django.db import models
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _


class Feedback(models.Model):
    """A user's verdict on a reply. While it exists, staff may read that reply and the message that it answers."""

    class Rating(models.TextChoices):
        UP = "up", _("Thumbs up")
        DOWN = "down", _("Thumbs down")

    message = models.OneToOneField("Message", models.CASCADE, related_name="feedback", editable=False)
    rating = models.CharField(_("rating"), max_length=4, choices=Rating)
    comment = models.TextField(_("comment"), blank=True)
    given_at = models.DateTimeField(_("given"), default=timezone.now, editable=False, db_index=True)

    class Meta:
        verbose_name = _("feedback")
        verbose_name_plural = _("feedback")
        default_permissions = ("view",)

    def __str__(self) -> str:
        return gettext("Feedback %(id)s") % {"id": self.pk}
