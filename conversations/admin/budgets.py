from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from chatproject.accounts.account_field import ChoosesAccount
from chatproject.accounts.models import User
from chatproject.admin.edits import GuardsEdits
from conversations.models import Budget
from conversations.usage.budgets import Balance, unpriced_llms
from conversations.usage.near_limits import people_under, spenders_of

PEOPLE_SHOWN = 100


class BudgetForm(forms.ModelForm):
    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        unpriced = unpriced_llms().filter(agents=data["agent"]) if data.get("agent") else unpriced_llms()
        if data.get("max_cost") is not None and (names := ", ".join(unpriced.values_list("name", flat=True))):
            cause = _("Cost cannot be counted until these models have prices, which may be 0: %(names)s.")
            self.add_error("max_cost", cause % {"names": names})
            data["max_cost"] = 0  # so that the model does not also ask for an amount
        return data


@admin.register(Budget)
class BudgetAdmin(ChoosesAccount, GuardsEdits):
    form = BudgetForm
    list_display = ["name", "used", "user", "group", "agent", "is_per_person", "period", "resets"]
    list_filter = ["period", "agent"]
    list_select_related = ["user", "group", "agent"]
    search_fields = ["name", "user__username", "group__name"]
    fieldsets = [
        (None, {"fields": ["name"]}),
        (
            _("Covers"),
            {
                "fields": ["user", "group", "agent", "is_per_person"],
                "description": _("Without a user or group it covers everyone, and without an agent all use."),
            },
        ),
        (_("Allows"), {"fields": ["period", "max_tokens", "max_cost"]}),
    ]

    def accounts(self, request: HttpRequest) -> QuerySet[User]:
        return User.objects.filter(runner=None)  # a script's accounts spend under the person who runs it

    @admin.display(description=_("used"))
    def used(self, budget: Budget) -> str:
        spenders = spenders_of(budget)
        if not spenders:
            return Balance(budget, 0, Decimal(0)).used
        heaviest = spenders[0]
        return f"{heaviest.balance.used} ({heaviest.name})" if budget.is_per_person else heaviest.balance.used

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        # As it is stored, since a form with errors has written on its instance.
        if budget := Budget.objects.filter(pk=context["object_id"]).first():
            people, more = people_under(budget, PEOPLE_SHOWN)
            together = spenders_of(budget) if budget.is_shared else []
            context |= {"together": together, "people": people, "more": more}
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("resets"))
    def resets(self, budget: Budget) -> Any:
        return budget.resets_at()
