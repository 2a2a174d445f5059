"""A service's tools, on its page: their policies, and the changes that wait for staff."""

import difflib
import json
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.forms.utils import flatatt
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from agents.models import MCPService, Tool
from agents.models.tool import INSTRUCTIONS, LIST_RESOURCES, NOT_CALLABLE, PROMPTS, READ_RESOURCE
from chatproject.core.widgets import QuickSelect

EXPLANATIONS = {
    INSTRUCTIONS: _("What the server tells the model about using its tools."),
    PROMPTS: _("Lets users pick this server’s prompts as they write. A prompt can hold the server’s data."),
    LIST_RESOURCES: _("Lets the model see which documents and data (resources) this server has."),
    READ_RESOURCE: _("Lets the model read any of this server’s resources, and open the links in its results."),
}


class AcceptBox(forms.CheckboxInput):
    """Submits the digest of the definition shown beside it, and is never ticked for the reader."""

    def __init__(self, digest: str = "") -> None:
        # Without autocomplete="off", Back would restore the tick beside whatever the server says by then.
        attrs = {"value": digest, "aria-label": _("Accept"), "autocomplete": "off"}
        super().__init__(attrs, check_test=lambda value: False)

    def render(self, name: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        return super().render(name, None, *args, **kwargs) if self.attrs["value"] else ""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        return data.get(name, "")


class TickBox(forms.CheckboxInput):
    """Without a template, like QuickSelect."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> Any:
        attrs = self.build_attrs(self.attrs, attrs) | {"checked": bool(value)}
        return format_html('<input type="checkbox" name="{}"{}>', name, flatatt(attrs))


class ToolForm(forms.ModelForm):
    policy = forms.ChoiceField(
        label=_("Policy"),
        required=False,
        widget=QuickSelect({"aria-label": _("Policy")}),
        choices=[("", _("As the service")), *Tool.Policy.choices],
    )
    ask_each_time = forms.BooleanField(
        label=_("Ask each time"),
        required=False,
        widget=TickBox({"aria-label": _("Ask each time")}),
        help_text=_("If this tool asks for approval, nobody can allow it for a whole chat."),
    )
    in_view = forms.BooleanField(
        label=_("Always in view"),
        required=False,
        widget=TickBox({"aria-label": _("Always in view")}),
        help_text=_("An agent with many tools is sent this one, and searches for the others."),
    )
    accept = forms.CharField(label=_("Accept"), required=False, widget=AcceptBox)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["accept"].widget = AcceptBox(self.instance.pending_digest)
        if self.instance.name in NOT_CALLABLE:  # no call to ask about
            policy = self.fields["policy"].widget
            policy.choices = [choice for choice in policy.choices if choice[0] != Tool.Policy.ASK]
            self.fields["in_view"].disabled = self.fields["ask_each_time"].disabled = True

    def clean_accept(self) -> str:
        digest = self.cleaned_data["accept"]
        if digest and self.instance.is_withheld and digest != self.instance.pending_digest:
            raise ValidationError(_("The server has changed this tool again. Read the new difference."))
        return digest

    def save(self, commit: bool = True) -> Tool:
        tool = self.instance
        tool.save(update_fields=["policy", "ask_each_time", "in_view"])  # a connection may be writing the rest
        if self.cleaned_data["accept"]:
            tool.accept(self.cleaned_data["accept"])
        return tool


class ToolInline(admin.TabularInline):
    model = Tool
    form = ToolForm
    extra = 0
    readonly_fields = ["summary", "status"]
    classes = ["tools"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        may_accept = obj and self.has_change_permission(request, obj) and obj.tools.withheld().exists()
        return ["summary", "status", "policy", "ask_each_time", "in_view", *(["accept"] if may_accept else [])]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tool]:
        # A join would decrypt the service's config, pasted document and all, once for each tool.
        tools = Tool.objects.prefetch_related("service", "agents")
        # An operation that is no longer ticked keeps its row, since an agent's earlier versions may name it.
        if request.method == "GET":  # a page that is being saved may be from when it was ticked
            tools = tools.exclude(
                service__protocol="openapi", is_listed=False, definition__isnull=True, policy="", agents=None
            )
        return tools.alias(settled=Q(pending_digest="", obstacle="")).order_by("settled", "name")

    # Tools are a part of their service, with no permissions of their own.
    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.admin_site.get_model_admin(MCPService).has_change_permission(request, obj)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @admin.display(description=_("tool"))
    def summary(self, tool: Tool) -> str:
        changes = difference(tool.definition, tool.pending_definition) if tool.is_withheld else []
        context = {"tool": tool, "name": _visible(tool.name), "changes": changes}
        context["definition"] = "" if changes else "\n".join(_lines(tool.definition))
        context["explanation"] = EXPLANATIONS.get(tool.name) or capfirst(tool.get_obstacle_display())
        return render_to_string("admin/agents/tool/summary.html", context)

    @admin.display(description=_("in effect"))
    def status(self, tool: Tool) -> Any:
        if tool.obstacle:
            return _("Withheld: cannot be called")
        if not tool.is_listed:
            return _("Not listed by the server")
        if tool.is_withheld and tool.definition and tool.name == INSTRUCTIONS:
            return _("The change waits")
        if tool.is_withheld:
            return _("Withheld: changed") if tool.definition else _("Withheld: new")
        return tool.effective_policy.label


def difference(old: dict[str, Any] | None, new: dict[str, Any] | None) -> list[tuple[str, str]]:
    """Every line of both definitions, each with "+", "-" or " "."""
    before, after = _lines(old), _lines(new)
    changes = []
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(a=before, b=after).get_opcodes():
        changes += [(" " if tag == "equal" else "-", line) for line in before[start:end]]
        changes += [("+", line) for line in after[new_start:new_end] if tag != "equal"]
    return changes


def _lines(definition: dict[str, Any] | None) -> list[str]:
    if definition is None:
        return []
    if "input_schema" not in definition:  # instructions, or prompts
        return [_visible(line) for line in definition["description"].split("\n") if definition["description"]]
    schema = json.dumps(definition["input_schema"], indent=2, sort_keys=True, ensure_ascii=False)
    marks = "".join(f"{mark}: {json.dumps(definition.get(mark, False))}\n" for mark in ("read_only", "closed_world"))
    text = f"{_request(definition)}{marks}description: {definition['description']}\n"
    return [_visible(line) for line in f"{text}input_schema: {schema}".split("\n")]


def _request(definition: dict[str, Any]) -> str:
    """How an OpenAPI operation is called, which is pinned too."""
    plan = dict(definition.get("request", {}))
    places = {f"argument {name}": place for name, place in plan.pop("places", {}).items()}
    entries = [*sorted(plan.items()), *sorted(places.items())]
    return "".join(f"{key}: {json.dumps(value, sort_keys=True, ensure_ascii=False)}\n" for key, value in entries)


def _visible(text: str) -> str:
    """A model reads invisible characters, so the person who accepts them must see them too."""
    if text.isascii() and text.isprintable():  # nearly every line, of which a page may have a hundred thousand
        return text
    return "".join(char if char.isprintable() and not _is_selector(char) else ascii(char)[1:-1] for char in text)


def _is_selector(char: str) -> bool:
    return "\ufe00" <= char <= "\ufe0f" or "\U000e0100" <= char <= "\U000e01ef"  # printable, yet with no glyph
