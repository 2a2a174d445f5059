"""Draws the README's picture from the real pages, with a scripted model. Run it when their look changes:

scripts/test -n 0 tests/browser/make_picture.py
"""

import io
import json
from datetime import timedelta

from django.contrib.auth.models import Group
from django.utils import timezone
from PIL import Image, ImageOps
from playwright.sync_api import expect

from agents.config.loader import load_config
from agents.models import Agent, KnowledgeBase
from agents.tools import tool
from chatproject.accounts.models import User
from conversations.models import Session
from tests.browser.steps import button, ended, send
from tests.knowledge.shelf import shelve
from tests.sources.steps import searches
from tests.support.provider import calls, says

POLICY = "# Damaged goods\n\nGoods that arrive damaged are refunded in full if that is reported within 30 days."
ANSWER = (
    "Yes. Goods that arrive damaged are **refunded in full** within 30 days [1], and order 1042, a standing desk for "
    "€890, was delivered six days ago."
)
EARLIER_CHATS = {
    "Morning report": 0,
    "Sales by region, from sales.xlsx": 1,
    "退货政策": 1,
    "Late parcels": 4,
}  # days ago
GAP, BACKGROUND, BORDER = 24, "#e9ebe8", "#c9ccc8"


@tool(read_only=True)
def get_order(order: int) -> str:
    """Look up an order."""
    return "A standing desk, 890 euros, delivered six days ago."


@tool
def refund(order: int, amount: int, reason: str) -> str:
    """Refund an order."""
    return "Refunded."


def test_draw_the_picture(new_page, log_in, llm, provider, settings, tmp_path):
    rule = {"tool": "refund", "when": "amount > 500", "approvers": "managers"}
    config = {
        "mcp_services": [{"name": "shop", "protocol": "python", "config": {"module": __name__}, "rules": [rule]}],
        "knowledge": [{"name": "handbook"}],
        "agents": [
            {"slug": "support", "name": "Support", "llm": llm.name, "mcp_services": ["shop"], "knowledge": ["handbook"]}
        ],
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    load_config(tmp_path / "config.json")
    shelve(KnowledgeBase.objects.get(), "Returns policy.md", POLICY)
    clerk, manager = User.objects.create_user("clerk"), User.objects.create_user("manager")
    manager.groups.add(Group.objects.get())
    for title, days in EARLIER_CHATS.items():
        used = timezone.now() - timedelta(days=days)
        Session.objects.create(user=clerk, agent=Agent.objects.get(), title=title, updated_at=used, is_unread=not days)

    desk = log_in(new_page(viewport={"width": 1040, "height": 810}), clerk)
    desk.goto("/")
    provider.will(searches("damaged goods"), calls(("get_order", {"order": 1042})), says(ANSWER))
    send(desk, "Order 1042 arrived damaged. Can we refund it?")
    ended(desk)
    provider.will(calls(("refund", {"order": 1042, "amount": 890, "reason": "Arrived damaged"})))
    send(desk, "Then refund it, please.")
    ended(desk, "awaiting_approval")

    phone = log_in(new_page(viewport={"width": 350, "height": 810}), manager)
    phone.goto("/approvals/")
    phone.get_by_role("link", name="refund").click()
    expect(button(phone, "Approve")).to_be_visible()
    side_by_side(desk, phone).save(settings.BASE_DIR / "docs/screenshot.png", optimize=True)


def side_by_side(*pages):
    shots = [ImageOps.expand(Image.open(io.BytesIO(page.screenshot())), 1, BORDER) for page in pages]
    picture = Image.new("RGB", (sum(shot.width + GAP for shot in shots) + GAP, shots[0].height + 2 * GAP), BACKGROUND)
    left = GAP
    for shot in shots:
        picture.paste(shot, (left, GAP))
        left += shot.width + GAP
    return picture
