"""The menu, the front page and the breadcrumbs go by what staff do."""

import re
from dataclasses import replace

from django.contrib import admin

from chatproject.accounts.models import APIToken
from chatproject.admin import sections
from conversations.models import Budget


def menu_of(browser):
    groups = browser.client.get("/admin/").context["available_apps"]
    return {str(group["name"]): [str(entry["name"]) for entry in group["models"]] for group in groups}


def crumbs_of(page):
    return re.findall(r'<a href="([^"]*)">([^<]*)', page.text.split('class="breadcrumbs"')[1].split("</div>")[0])


def test_every_model_in_the_admin_is_in_one_section():
    placed = [label for section in sections.SECTIONS for label in section.models]
    assert sorted(placed) == sorted(model._meta.label for model in admin.site._registry)


def test_staff_see_only_the_sections_and_entries_that_they_may_open(root, staff_with):
    assert list(menu_of(root)) == ["Build agents", "Testing", "People", "Spend", "Records"]
    assert menu_of(staff_with("^view_(budget|agent)$")) == {"Build agents": ["Agents"], "Spend": ["Budgets"]}
    assert menu_of(staff_with("^view_dailyusage$", "accountant")) == {"Spend": ["Usage"]}


def test_a_model_that_nobody_has_placed_is_listed_under_its_app(root, monkeypatch):
    unplaced = [replace(each, models=tuple(set(each.models) - {"accounts.APIToken"})) for each in sections.SECTIONS]
    monkeypatch.setattr(sections, "SECTIONS", unplaced)
    assert list(menu_of(root).items())[-1] == ("Accounts", ["API tokens"])
    assert crumbs_of(root.open(APIToken, "changelist"))[1] == ("/admin/accounts/", "Accounts")
    assert "API tokens" in root.client.get("/admin/accounts/").text.split('class="sections"')[1]


def test_breadcrumbs_lead_to_the_section_on_the_front_page(root, agent):
    budget = Budget.objects.create(name="All", max_tokens=1)
    pages = [root.open(Budget, "changelist"), *(root.open(budget, view) for view in ("change", "history", "delete"))]
    assert {crumbs_of(page)[0] for page in pages} == {("/admin/", "Overview")}
    assert {crumbs_of(page)[1] for page in pages} == {("/admin/#section-spend", "Spend")}
    assert crumbs_of(root.open(agent, "release"))[1] == ("/admin/#section-build", "Build agents")
    assert 'id="section-spend"' in root.client.get("/admin/").text
