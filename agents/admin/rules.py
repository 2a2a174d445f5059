"""Approval rules. They have permissions of their own, so staff who edit a service cannot loosen its rules."""

import difflib
import json
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from agents.admin.connections import warn_of_problems
from agents.models import MCPService, Rule, Tool
from agents.models.tool import NOT_CALLABLE
from agents.problems import problems_before_a_change
from agents.rules.faults import check_condition, faults_of, schema_of
from agents.rules.gate import rules_over
from agents.tools.arguments import with_json_decoded
from chatproject.admin.edits import GuardsEdits

_CODE = {"autocomplete": "off", "spellcheck": "false", "autocapitalize": "off"}


def _callable_tools(service: Any) -> list[str]:
    listed = Tool.objects.filter(service=service, is_listed=True).exclude(name__in=NOT_CALLABLE)
    return list(listed.order_by("name").values_list("name", flat=True))


class RuleForm(forms.ModelForm):
    sample = forms.CharField(
        label=_("Sample arguments"),
        required=False,
        max_length=100_000,
        widget=forms.Textarea(attrs={"rows": 3, "class": "vLargeTextField", **_CODE}),
        help_text=_('As JSON, such as {"amount": 900}. “Try the condition” judges them, and saves nothing.'),
    )

    class Meta:
        widgets = {
            "tool": forms.TextInput(attrs={"class": "vTextField", "list": "tool-names", **_CODE}),
            "when": forms.TextInput(attrs={"class": "vLargeTextField", **_CODE}),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.is_trial = "_try" in self.data
        if self.is_trial:
            for name, field in self.fields.items():
                field.required = name == "sample"

    def is_valid(self) -> bool:
        return super().is_valid() and not self.is_trial

    def clean_when(self) -> str:
        check_condition(self.cleaned_data["when"])
        return self.cleaned_data["when"]

    def clean_sample(self) -> dict[str, Any]:
        if not self.is_trial:
            return {}
        try:
            arguments = json.loads(self.cleaned_data["sample"])
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            raise ValidationError(_('Enter a JSON object, such as {"amount": 900}.'))
        return arguments

    def clean(self) -> None:
        super().clean()
        service, name = self.cleaned_data.get("service"), self.cleaned_data.get("tool")
        if not (service and name and service.pinned_at and {"service", "tool"} & set(self.changed_data)):
            return
        names = _callable_tools(service)
        if name not in names:
            cause = _("“%(service)s” lists no tool “%(name)s”.") % {"service": service, "name": name}
            if close := difflib.get_close_matches(name, names, n=1):
                cause += " " + _("Did you mean “%s”?") % close[0]
            self.add_error("tool", cause)

    def verdict(self) -> Any:
        from agents.rules.verdicts import judge  # slow to import

        given = self.cleaned_data
        schema = schema_of(Tool.objects.filter(service=given["service"], name=given["tool"]).first())
        return judge(given["when"], with_json_decoded(given["sample"], schema), schema)


@admin.register(Rule)
class RuleAdmin(GuardsEdits):
    form = RuleForm
    fields = ["service", "tool", "when", "approvers", "expiry_days", "sample"]
    list_display = ["tool", "service_label", "condition", "approvers_label", "faults"]
    list_filter = ["service", "approvers"]
    search_fields = ["tool", "service_name", "approvers_name"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and not self.has_change_permission(request, obj):
            return self.fields[:-1]
        return self.fields

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and db_field.is_relation:
            field.widget.can_delete_related = False  # its cross looks as if it only cleared the choice
        return field

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        faults = faults_of(changelist.result_list)
        for row in changelist.result_list:
            row.faults = faults[row]
        return changelist

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        form, rule = context["adminform"].form, context["original"]
        service = str(form["service"].value() or "") if "service" in form.fields else ""
        context["tool_names"] = _callable_tools(service) if service.isdecimal() and len(service) < 19 else []
        if form.is_trial and not form.errors:
            context["verdict"] = form.verdict()
        if rule and not form.is_bound:
            context["faults"] = faults_of([rule])[rule]
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Rule, form: Any, change: bool) -> None:
        earlier = problems_before_a_change()
        if "service" in form.changed_data:
            obj.connections, obj.servers = [], []
        super().save_model(request, obj, form, change)
        warn_of_problems(request, earlier)

    @admin.display(description=_("MCP service"), ordering="service_name")
    def service_label(self, rule: Rule) -> str:
        return rule.service_name

    @admin.display(description=_("condition"))
    def condition(self, rule: Rule) -> Any:
        return rule.when or _("Every call")

    @admin.display(description=_("approvers"), ordering="approvers_name")
    def approvers_label(self, rule: Rule) -> str:
        return rule.approvers_name

    @admin.display(description=_("problems"))
    def faults(self, rule: Any) -> Any:
        return format_html_join("", '<div class="alert">{}</div>', ([fault] for fault in rule.faults)) or "-"


def render_rules(request: HttpRequest, service_id: int) -> str:
    """For a service's page: the rules that hold for it as it is stored, and what is wrong with them."""
    service = MCPService.objects.get(pk=service_id)
    rule_admin = admin.site.get_model_admin(Rule)
    rules = rules_over(service.pk, service.server)
    context = {
        "service": service,
        "rules": faults_of(rules).items(),
        "may_open": rule_admin.has_view_or_change_permission(request),
        "may_add": rule_admin.has_add_permission(request),
        # Such a server can show each user other tools, so nobody can tell that it has dropped one.
        "may_hide_a_renaming": rules and service.is_personal and service.tools.withheld().exists(),
    }
    return render_to_string("admin/agents/mcpservice/rules.html", context)
