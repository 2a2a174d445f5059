"""Pass rate, time and cost, by which results are compared."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from statistics import mean

from django.utils.translation import gettext as _

from conversations.evals.scripts.results import Attempt, Grade, TurnResult
from conversations.usage import numbers


@dataclass(frozen=True)
class Spent:
    tokens: float
    cost: float | None  # None if some tokens had no price

    @classmethod
    def by(cls, spenders: Iterable["TurnResult | Grade | Spent"], shared_by: int = 1) -> "Spent":
        paid = [each for each in spenders if each.tokens]
        costs = [each.cost for each in paid if each.cost is not None]
        cost = sum(costs) / shared_by if paid and len(costs) == len(paid) else None
        return cls(sum(each.tokens for each in paid) / shared_by, cost)

    def __bool__(self) -> bool:
        return bool(self.tokens)

    def __str__(self) -> str:
        tokens = _("%s tokens") % numbers.whole(self.tokens)
        return tokens if self.cost is None else f"{numbers.amount(Decimal(self.cost))} ({tokens})"


@dataclass(frozen=True)
class Figures:
    """Time and spending are those of one conversation on average, so that they compare whatever the repeats."""

    passes: int
    attempts: int
    rate: Fraction  # of several scripts, the mean of theirs, so that one which was repeated more weighs no more
    seconds: float
    agent: Spent
    judge: Spent

    @classmethod
    def of(cls, attempts: Sequence[Attempt]) -> "Figures":
        turns, count = [turn for attempt in attempts for turn in attempt.turns], len(attempts)
        passes = sum(attempt.passed for attempt in attempts)
        return cls(
            passes=passes,
            attempts=count,
            rate=Fraction(passes, count),
            seconds=sum(turn.answer_seconds for turn in turns) / count,
            agent=Spent.by(turns, count),
            judge=Spent.by((grade for turn in turns for grade in turn.grades), count),
        )

    @classmethod
    def together(cls, scripts: Sequence["Figures"]) -> "Figures":
        """For one conversation of each script."""
        return cls(
            passes=sum(each.passes for each in scripts),
            attempts=sum(each.attempts for each in scripts),
            rate=mean(each.rate for each in scripts),
            seconds=sum(each.seconds for each in scripts),
            agent=Spent.by(each.agent for each in scripts),
            judge=Spent.by(each.judge for each in scripts),
        )

    @property
    def pass_rate(self) -> str:
        values = {"passes": self.passes, "attempts": self.attempts, "percent": int(100 * self.rate)}
        if self.rate != Fraction(self.passes, self.attempts):
            return _("%(percent)d%% on average") % values
        return _("%(passes)d of %(attempts)d (%(percent)d%%)") % values

    @property
    def time(self) -> str:
        return numbers.duration(self.seconds * 1000)
