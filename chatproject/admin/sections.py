"""The admin's menu, arranged by what staff do. A model that is in no section is listed under its own app."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

Group = dict[str, Any]  # an item of Django's `app_list`


@dataclass(frozen=True)
class Panel:
    """A part of the front page that the menu leads to."""

    name: Any
    anchor: str
    permission: str


@dataclass(frozen=True)
class Section:
    key: str
    name: Any
    models: tuple[str, ...]  # as "app_label.Model", in the menu's order
    panels: tuple[Panel, ...] = ()


SECTIONS = (
    Section(
        "build",
        _("Build agents"),
        (
            "agents.Agent",
            "agents.LLMConfig",
            "agents.MCPService",
            "agents.Rule",
            "agents.KnowledgeBase",
            "agents.Embedder",
            "conversations.Trigger",
        ),
    ),
    Section("test", _("Testing"), ("publishing.StoredScript", "conversations.Feedback")),
    Section("people", _("People"), ("accounts.User", "auth.Group", "accounts.APIToken")),
    Section(
        "spend",
        _("Spend"),
        ("conversations.Budget",),
        panels=(Panel(_("Usage"), "usage", "conversations.view_dailyusage"),),
    ),
    Section(
        "records",
        _("Records"),
        ("conversations.Session", "conversations.Turn", "conversations.TriggerRun", "conversations.AuditRecord"),
    ),
)


def arranged(apps: list[Group], request: HttpRequest) -> list[Group]:
    """Regroups Django's list of apps, which holds only the models that this user may see. Empty groups are left out."""
    unplaced = {entry["model"]._meta.label: entry for app in apps for entry in app["models"]}
    groups = []
    for section in SECTIONS:
        entries = [
            {"name": panel.name, "admin_url": _on_front_page(panel.anchor)}
            for panel in section.panels
            if request.user.has_perm(panel.permission)
        ]
        entries += [unplaced.pop(label) for label in section.models if label in unplaced]
        url = _on_front_page(f"section-{section.key}")
        groups.append({"name": section.name, "app_label": section.key, "app_url": url, "models": entries})
    for app in apps:
        groups.append(app | {"models": [entry for entry in app["models"] if entry["model"]._meta.label in unplaced]})
    for group in groups:
        group["is_current"] = any(entry.get("is_current") for entry in group["models"])
    return [group for group in groups if group["models"]]


def _on_front_page(anchor: str) -> str:
    return f"{reverse('admin:index')}#{anchor}"
