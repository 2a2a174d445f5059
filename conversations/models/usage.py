"""What models were asked and what that cost. It holds no text, so it outlives chats, users and agents."""

from datetime import date, datetime
from decimal import Decimal

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

# SQLite keeps decimals as floats, so costs are stored and summed as whole billionths.
_PLACES = 9


def money(billionths: int) -> Decimal:
    return Decimal(billionths).scaleb(-_PLACES)


def in_billionths(amount: Decimal) -> int:
    return round(amount.scaleb(_PLACES))


def day_of(moment: datetime) -> date:
    """In TIME_ZONE, even while a page is in its reader's zone."""
    return timezone.localdate(moment, timezone.get_default_timezone())


class Spending(models.Model):
    """The ids are plain numbers, so that deleting a user or an agent changes no sum. 0 stands for none."""

    day = models.DateField()  # in TIME_ZONE
    user_id = models.PositiveBigIntegerField()
    agent_id = models.PositiveBigIntegerField()
    llm = models.CharField(_("LLM config"), max_length=100)

    class Meta:
        abstract = True


class Round(Spending):
    """One request to a model. A retry or a fallback is a round of its own."""

    class Outcome(models.TextChoices):
        RUNNING = "running", _("Running")
        COMPLETE = "complete", _("Complete")
        CUT = "cut", _("Cut short")
        STOPPED = "stopped", _("Stopped")
        RETRIED = "retried", _("Failed and sent again")
        FAILED = "failed", _("Failed")
        INTERRUPTED = "interrupted", _("Interrupted")

    turn = models.ForeignKey("Turn", models.CASCADE, related_name="rounds", db_index=False)
    number = models.PositiveIntegerField(_("round"))
    started_at = models.DateTimeField(_("started"))
    model = models.CharField(_("model"), max_length=200)
    outcome = models.CharField(_("outcome"), max_length=12, choices=Outcome)
    cause = models.CharField(_("cause"), max_length=20, blank=True)  # the provider's own words stay in the reply
    prompt_tokens = models.PositiveBigIntegerField(_("prompt tokens"))
    cached_tokens = models.PositiveBigIntegerField(_("cached tokens"), default=0, db_default=0)
    written_tokens = models.PositiveBigIntegerField(_("cache write tokens"), default=0, db_default=0)
    completion_tokens = models.PositiveBigIntegerField(_("completion tokens"))
    is_estimated = models.BooleanField(_("estimated"))
    cost_billionths = models.PositiveBigIntegerField(null=True)  # null: the model had no prices
    first_token_ms = models.PositiveIntegerField(_("first token (ms)"), null=True)
    duration_ms = models.PositiveIntegerField(_("duration (ms)"), null=True)

    class Meta:
        verbose_name = _("round")
        verbose_name_plural = _("rounds")
        default_permissions = ()
        indexes = [models.Index(fields=["day", "id"], name="rounds_by_day")]
        constraints = [models.UniqueConstraint(fields=["turn", "number"], name="one_row_per_round")]

    def __str__(self) -> str:
        return f"#{self.turn_id}.{self.number}"

    @property
    def cost(self) -> Decimal | None:
        return None if self.cost_billionths is None else money(self.cost_billionths)

    def counts(self) -> dict[str, int]:
        """What this round adds to its DailyUsage."""
        tokens = self.prompt_tokens + self.completion_tokens
        return {
            "turns": int(self.number == 1),
            "rounds": 1,
            "errors": int(self.outcome in (self.Outcome.FAILED, self.Outcome.INTERRUPTED)),
            "tokens": tokens,
            "prompt_tokens": self.prompt_tokens,
            "cached_tokens": self.cached_tokens,
            "written_tokens": self.written_tokens,
            "estimated_tokens": tokens if self.is_estimated else 0,
            "unpriced_tokens": tokens if self.cost_billionths is None else 0,
            "cost_billionths": self.cost_billionths or 0,
            "timed_rounds": int(self.first_token_ms is not None),
            "first_token_ms": self.first_token_ms or 0,
        }


class DailyUsage(Spending):
    """The sums of one day's rounds for a user, agent and model. Budgets and charts read these, never the rounds."""

    turns = models.BigIntegerField()
    rounds = models.BigIntegerField()
    errors = models.BigIntegerField()
    tokens = models.BigIntegerField()
    prompt_tokens = models.BigIntegerField(db_default=0)
    cached_tokens = models.BigIntegerField(db_default=0)
    written_tokens = models.BigIntegerField(db_default=0)
    estimated_tokens = models.BigIntegerField()
    unpriced_tokens = models.BigIntegerField()
    cost_billionths = models.BigIntegerField()
    timed_rounds = models.BigIntegerField()
    first_token_ms = models.BigIntegerField()

    KEY = ("day", "user_id", "agent_id", "llm")
    COUNTS = (
        *("turns", "rounds", "errors", "tokens", "estimated_tokens", "unpriced_tokens"),
        *("cost_billionths", "timed_rounds", "first_token_ms", "prompt_tokens", "cached_tokens", "written_tokens"),
    )

    class Meta:
        verbose_name = _("usage")
        verbose_name_plural = _("usage")
        default_permissions = ("view",)
        # With the sums in them, a budget check reads nothing but an index.
        indexes = [
            models.Index(fields=["user_id", "day", "tokens", "cost_billionths"], name="usage_by_user"),
            models.Index(fields=["agent_id", "day", "tokens", "cost_billionths"], name="usage_by_agent"),
        ]
        constraints = [models.UniqueConstraint(fields=["day", "user_id", "agent_id", "llm"], name="one_sum_a_day")]

    def __str__(self) -> str:
        return f"{self.day} {self.llm}"
