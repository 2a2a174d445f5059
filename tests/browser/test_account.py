import pytest
from django.contrib.auth.models import Group
from django.utils import timezone
from playwright.sync_api import expect

from agents.models import MCPService, OAuthRecord
from chatproject.accounts.models import APIToken, User
from tests.accounts.issuer import Issuer
from tests.browser.conftest import PHONE
from tests.browser.steps import button, link
from tests.conftest import PASSWORD


def choose_password(page):
    page.get_by_label("New password", exact=True).fill(PASSWORD)
    page.get_by_label("New password confirmation").fill(PASSWORD)


def test_tokens_services_and_language_on_a_phone(new_page, log_in, owner, axe):
    service = MCPService.objects.create(name="notes", oauth=True, config={"url": "http://127.0.0.1:9/"})
    OAuthRecord.objects.create(service=service, user=owner, key="tokens", value="{}", connected_at=timezone.now())
    page = log_in(new_page(viewport=PHONE, permissions=["clipboard-read", "clipboard-write"]), owner)
    page.goto("/account")
    page.get_by_label("Name", exact=True).fill("laptop" * 16)
    button(page, "Create token").click()
    page.wait_for_load_state()
    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_in_viewport()
    token = page.evaluate("navigator.clipboard.readText()")
    assert APIToken.objects.user_for(token) == owner
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    axe(page)

    page.reload()
    assert token not in page.content() and APIToken.objects.count() == 1
    button(page, "Revoke").click()
    expect(page.get_by_text("is revoked")).to_be_in_viewport()
    button(page, "Disconnect").click()
    expect(page.get_by_text("notes is disconnected")).to_be_in_viewport()
    page.get_by_label("Show Agent Chat in").select_option("简体中文")
    button(page, "Save").click()
    expect(page.locator("html")).to_have_attribute("lang", "zh-hans")


@pytest.mark.parametrize("has_script", [True, False])
def test_an_invitation_reaches_no_address_or_header(new_page, log_in, axe, has_script):
    admin = log_in(new_page(), User.objects.create_superuser("root"))
    admin.goto("/admin/accounts/user/")
    admin.get_by_role("link", name="Invite a person").click()
    admin.get_by_label("Username").fill("ada")
    admin.get_by_role("button", name="Invite").click()
    url = admin.locator(".token").inner_text()
    admin.reload()
    expect(admin.locator(".token")).to_have_text(url)

    page, requests = new_page(java_script_enabled=has_script), []
    page.on("request", lambda request: requests.append((request.url, request.headers)))
    page.goto(url, wait_until="commit")
    if not has_script:
        page.get_by_label("Paste the whole link").fill(url)
        button(page, "Continue").click()
    choose_password(page)
    if has_script:
        axe(page)
    button(page, "Save and log in").click()
    expect(page.locator("#sidebar .user")).to_contain_text("ada")
    assert requests and url.partition("#")[2] not in str(requests)


def test_single_sign_on_returns_to_the_page_that_was_asked_for(new_page, settings, axe):
    settings.OIDC_BUTTON_LABEL, page = "Continue with Example", new_page()
    settings.OIDC_ALLOWED_GROUPS = ["sales"]
    sales = Group.objects.create(name="sales")
    with Issuer(settings) as issuer:
        issuer.claims["groups"] = ["sales"]
        page.goto("/account")
        axe(page)
        link(page, "Continue with Example").click()
        expect(page.get_by_text("no password of its own")).to_be_visible()
    assert sales.user_set.get().username == "ada"


def test_connecting_single_sign_on_gets_past_the_policy_on_forms(new_page, log_in, owner, settings):
    page = log_in(new_page(java_script_enabled=False), owner)
    with Issuer(settings):
        page.goto("/account")
        button(page, "Connect single sign-on").click()
        expect(page.get_by_text("Single sign-on is connected")).to_be_visible()
    assert owner.socialaccount_set.exists()
