import logging

from prometheus_client.parser import text_string_to_metric_families

from conversations.turns.process import this_process
from tests.conftest import API_KEY
from tests.support.provider import calls, fails, says


def scrape(api):
    text = api.get("/api/metrics", headers={"Authorization": "Bearer scraper"}).raise_for_status().text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {
        (sample.name.removeprefix("agentchat_"), *sorted(sample.labels.values())): sample.value for sample in samples
    }


def test_metrics_need_their_own_token(api, settings):
    assert api.get("/api/metrics").status_code == 404
    settings.METRICS_TOKEN = "scraper"
    assert api.get("/api/metrics").status_code == 401
    assert api.get("/api/metrics", headers={"Authorization": ""}).status_code == 401


def test_metrics_count_turns_tokens_and_errors(api, chat, provider, workbench, gate, settings):
    settings.METRICS_TOKEN = "scraper"
    usage = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 4}}
    provider.will(calls(("add", {"a": "x"}), after=["Adding", usage, gate]), fails(401, "revoked"))
    before, stream = scrape(api), chat.send()
    stream.until("delta")
    assert scrape(api)[("running_turns",)] == 1
    gate.set()
    stream.finish()
    grown = {key: value - before.get(key, 0) for key, value in scrape(api).items()}
    assert grown[("running_turns",)] == 0
    assert (grown["tokens_total", "main", "prompt"], grown["tokens_total", "completion", "main"]) == (9, 4)
    assert grown["first_token_seconds_count", "main"] == 1
    assert grown["tool_calls_total", "error", "workbench"] == 1
    assert grown["provider_errors_total", "main"] == grown["turns_total", "api", "failed"] == 1


def test_a_turn_logs_one_line_without_content(chat, provider, caplog):
    caplog.set_level(logging.INFO, "conversations")
    provider.will(says("private answer"), fails(400, f"private question {API_KEY}"))
    chat.ask("private question")
    chat.ask("private question")
    assert [line.split()[3] for line in caplog.messages] == ["status=complete", "status=failed"]
    names = "turn user source status prompt_tokens completion_tokens tool_calls seconds cached_tokens"
    assert [field.split("=")[0] for field in caplog.messages[0].split()][:9] == names.split()
    assert "private" not in caplog.text
    assert API_KEY not in caplog.text


def test_a_process_that_is_shutting_down_is_healthy_but_not_ready(api, server):
    async def drain():
        await this_process().drain(0)

    assert api.get("/api/chat/ready").json() == {"status": "ready"}
    server.run(drain())
    assert [api.get(f"/api/chat/{route}").status_code for route in ("health", "ready")] == [200, 503]
