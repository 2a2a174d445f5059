from datetime import date, datetime, time, timedelta
from decimal import Decimal

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatproject.accounts.models import User
from conversations.models.usage import day_of


class BudgetQuerySet(models.QuerySet["Budget"]):
    def of_user(self, user_id: int) -> "BudgetQuerySet":
        """Those that cover the user with some agent or other."""
        groups = User.groups.through.objects.filter(user=user_id).values("group")
        return self.filter(Q(user=None) | Q(user=user_id), Q(group=None) | Q(group__in=groups))

    def covering(self, user_id: int, agent_id: int | models.OuterRef) -> "BudgetQuerySet":
        return self.of_user(user_id).filter(Q(agent=None) | Q(agent=agent_id))


class Budget(models.Model):
    """The most that a user, a group, an agent or everyone may spend in a day or a month."""

    class Period(models.TextChoices):
        DAY = "day", _("Daily")
        MONTH = "month", _("Monthly")

    name = models.CharField(_("name"), max_length=100, unique=True, help_text=_("The users whom it covers see it."))
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, verbose_name=_("user"))
    group = models.ForeignKey("auth.Group", models.CASCADE, null=True, blank=True, verbose_name=_("group"))
    agent = models.ForeignKey("agents.Agent", models.CASCADE, null=True, blank=True, verbose_name=_("agent"))
    is_per_person = models.BooleanField(
        _("for each person"),
        default=False,
        help_text=_("Each person gets the whole amount. Without this, all whom the budget covers share it."),
    )
    period = models.CharField(_("period"), max_length=5, choices=Period, default=Period.MONTH)
    max_tokens = models.PositiveBigIntegerField(
        _("tokens"), null=True, blank=True, help_text=_("Prompt and completion tokens together.")
    )
    max_cost = models.DecimalField(
        _("cost"),
        max_digits=13,
        decimal_places=4,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal(0))],
        help_text=_("In the currency of the models' prices. A model without prices cannot be used under it."),
    )

    objects = BudgetQuerySet.as_manager()

    class Meta:
        verbose_name = _("budget")
        verbose_name_plural = _("budgets")
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.user_id and self.group_id:
            raise ValidationError(_("Choose a user or a group, not both."))
        if self.max_tokens is None and self.max_cost is None:
            raise ValidationError(_("Enter a number of tokens, a cost, or both."))

    @property
    def is_shared(self) -> bool:
        return not (self.is_per_person or self.user_id)

    def first_day(self) -> date:
        today = day_of(timezone.now())
        return today if self.period == self.Period.DAY else today.replace(day=1)

    def resets_at(self) -> datetime:
        first = self.first_day()
        day = first + timedelta(1) if self.period == self.Period.DAY else (first + timedelta(31)).replace(day=1)
        return datetime.combine(day, time(), timezone.get_default_timezone())

    @property
    def reset_time(self) -> str:
        """In the server's zone on every page, since a refusal, which may stand beside it, knows no other."""
        return self.resets_at().strftime("%Y-%m-%d %H:%M %Z")
