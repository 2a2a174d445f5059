import re

from agents.models import Agent, LLMConfig, MCPService, Tool
from chatproject.accounts.models import APIToken


def test_no_page_has_inline_scripts_or_styles(root, agent, remote):
    pending = {"description": "", "input_schema": {}, "read_only": False}
    Tool.objects.create(service=remote, name="new", pending_definition=pending, pending_digest="one")
    pages = [root.open(target) for target in (agent, agent.llm, remote)]
    pages += [root.open(model, "changelist") for model in (Agent, LLMConfig, MCPService)]
    pages += [root.client.get("/admin/"), root.open(MCPService, "import"), root.save(APIToken)]
    pages += [root.submit(root.open(MCPService, "import"), text='{"url": "http://127.0.0.1:9/mcp"}')]
    for page in pages:
        assert page.status_code == 200
        assert not re.search(r"<style|\s(style|on[a-z]+)=|<script(?![^>]*\ssrc=)", page.text)
