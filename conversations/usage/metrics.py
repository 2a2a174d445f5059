"""What this process has done, for Prometheus. Labels are names that staff chose, never a user's or a model's text."""

from prometheus_client import Counter, Gauge, Histogram

from agents.runtime.parts import RoundEnded, ToolEnded
from agents.runtime.reply import Reply

running_turns = Gauge("agentchat_running_turns", "Turns that this process is running")
waiting_turns = Gauge("agentchat_waiting_turns", "Turns that wait for this process to start them")
refused_turns = Counter("agentchat_refused_turns", "Turns that this process was too busy to start")
_turns = Counter("agentchat_turns", "Turns by how they ended", ["source", "status"])
_provider_errors = Counter("agentchat_provider_errors", "Rounds that failed at the provider", ["llm"])
_tokens = Counter("agentchat_tokens", "Tokens used", ["llm", "kind"])
_tool_calls = Counter("agentchat_tool_calls", "Tool calls by outcome", ["service", "outcome"])
_first_token = Histogram(
    "agentchat_first_token_seconds",
    "From a request to a model until its first token",
    ["llm"],
    buckets=[0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60],
)


def count_turn(source: str, status: str, reply: Reply, earlier: int) -> None:
    """Count an attempt that has ended. The reply's first `earlier` parts are from attempts before it."""
    _turns.labels(source, status).inc()
    for part in reply.parts[earlier:]:
        if isinstance(part, ToolEnded):
            _tool_calls.labels(reply.calls[part.call_id].request.service, part.outcome).inc()
        elif isinstance(part, RoundEnded):
            _count_round(part)


def _count_round(ended: RoundEnded) -> None:
    _tokens.labels(ended.llm, "prompt").inc(ended.prompt_tokens or 0)
    _tokens.labels(ended.llm, "completion").inc(ended.completion_tokens or 0)
    _provider_errors.labels(ended.llm).inc(ended.outcome == "failed")
    if ended.first_token_ms is not None:
        _first_token.labels(ended.llm).observe(ended.first_token_ms / 1000)
