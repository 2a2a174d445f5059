"""A browser that asks for Chinese gets it, in text that arrives on a stream too."""

import re

import pytest
from playwright.sync_api import expect

from chatproject.accounts.models import User
from conversations.evals.models import StoredScript
from tests.browser.steps import button, ended, link, reply, send
from tests.conftest import PASSWORD
from tests.support.provider import calls, fails, finish, says
from tests.usage.support import spend

ENGLISH_PHRASE = re.compile(r"\b[A-Za-z]+(?: [a-z]+\b)+")


@pytest.fixture
def page(new_page):
    return new_page(locale="zh-CN")


def english_in(page):
    """Names and terms such as “API” stay as they are, so only runs of words count."""
    return ENGLISH_PHRASE.findall(page.locator("body").inner_text())


def test_a_chat_is_in_chinese_from_the_login_to_a_failure(page, owner, workbench, provider, ledger):
    cut_short = says("已预订")[:1] + finish("length")
    provider.will(calls(("book", {"ledger": str(ledger)})), cut_short, fails(401, "Bad key"))
    page.goto("/")
    page.get_by_label("用户名").fill(owner.username)
    page.get_by_label("密码").fill(PASSWORD)
    button(page, "登录").click()
    expect(page.get_by_role("heading", name="有什么可以帮你？")).to_be_visible()

    send(page, "请预订")
    expect(page.locator(".call")).to_contain_text("等待你审批")
    button(page, "批准").click()
    expect(page.locator(".call")).to_contain_text("已完成")
    expect(reply(page)).to_contain_text("模型已达到输出上限。")
    expect(button(page, "继续")).to_be_visible()

    send(page, "再来一次")
    expect(ended(page, "failed")).to_contain_text("模型服务商拒绝了访问。")
    link(page, "对话选项").click()
    link(page, "删除").click()
    expect(page.get_by_role("dialog")).to_contain_text("“请预订”及其文件将被永久删除。")
    assert english_in(page) == ["book workbench"]  # the tool and its service


def test_the_account_page_and_every_list_and_form_of_the_admin_are_in_chinese(page, log_in, owner, agent):
    spend(owner, agent)
    log_in(page, User.objects.create_superuser("root"))
    page.goto("/admin/")
    expect(page.get_by_role("heading", name="用量")).to_be_visible()
    addresses = page.locator(".sections a").evaluate_all("all => all.map(a => a.pathname)")
    assert "/admin/agents/agent/add/" in addresses

    found = {}
    for address in ["/account", "/admin/", *addresses]:
        assert page.goto(address).ok
        page.locator("select[multiple]").evaluate_all("all => all.forEach(each => each.remove())")  # names, as stored
        found[address] = english_in(page)
    assert {address: phrases for address, phrases in found.items() if phrases} == {}


def test_text_that_is_worded_in_other_threads_is_in_chinese(page, log_in, agent, provider, gate):
    provider.will(says("```python\nx = 1\n```\n\n好", gate))
    log_in(page, User.objects.create_superuser("root")).goto("/")
    send(page)
    expect(page.locator(".code-copy")).to_have_text("复制")
    gate.set()

    StoredScript.objects.create(agent=agent, name="退货", text="turns: [{say: Hi, expect: {contains: 三十天}}]")
    page.goto(f"/admin/agents/agent/{agent.pk}/change/")
    link(page, "测试与发布").click()
    button(page, "运行脚本").click()
    expect(page.locator(".failure")).to_contain_text("回复包含“三十天”")
