"""Why a request failed, and what follows from that."""

import email.utils
import json
import re
import time
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from django.utils.translation import gettext as _

from agents.runtime.model import Failed, LLMError
from chatproject.core.text import storable

MAX_ERROR_CHARS = 64 * 1024

# The fields in which servers report an error, as `plain_name` spells them.
ERROR_FIELD = re.compile(r"\w*(error|exception|failure)\w*|err(msg|code|no)?|fault(string)?|detail|blockreason")
STATUS_FIELDS = {"code", "status", "statuscode", "httpstatus", "httpcode", "errorcode"}
_TELLING_FIELDS = {"message", "msg", "statusmsg", "reason", "title", "loc", "param", "type", "raw", "providercode"}


class Cause(Enum):
    UNREACHABLE = auto()
    OVERLOADED = auto()
    RATE_LIMITED = auto()
    BROKEN = auto()
    EMPTY = auto()
    BAD_CALL = auto()
    SILENT = auto()
    KEY = auto()
    QUOTA = auto()
    ADDRESS = auto()
    RETIRED = auto()
    WRONG_API = auto()
    CERTIFICATE = auto()
    SETUP = auto()
    TOO_LONG = auto()
    FILTERED = auto()
    FORBIDDEN = auto()
    TOOLS = auto()
    REFUSED = auto()
    OPTION = auto()  # of a calling program
    OVERSIZED = auto()


# Silence is not here: the user has already waited out one whole timeout.
WORTH_RETRYING = {Cause.UNREACHABLE, Cause.OVERLOADED, Cause.RATE_LIMITED, Cause.BROKEN, Cause.EMPTY}
# The model is up and objects to this chat, which is no reason to send it to another provider.
NO_FALLBACK = {
    Cause.TOO_LONG,
    Cause.FILTERED,
    Cause.FORBIDDEN,
    Cause.TOOLS,
    Cause.REFUSED,
    Cause.OPTION,
    Cause.OVERSIZED,
}
# These fail every chat alike, so staff are told.
OUTAGES = frozenset(Cause) - NO_FALLBACK - {Cause.BROKEN, Cause.EMPTY, Cause.BAD_CALL}
# The provider took the request, so it probably charges for the prompt.
_AFTER_STARTING = {Cause.BROKEN, Cause.EMPTY, Cause.BAD_CALL, Cause.SILENT, Cause.OVERSIZED}

_TOO_LONG = re.compile(
    r"context[ _-]?(length|window(?!_fallbacks)|size|limit)"  # LiteLLM lists its own settings
    r"|(prompt|input|messages?|request)( is| was)? too (long|large)"
    r"|maximum (model|prompt|input) length|too large for model|too many (input )?tokens(?!,? (per|please wait))"
    r"|input token count|(model|input) token limit|range of input length|reduce the length|string_above_max_length"
    r"|array too long|max_(completion_|new_)?tokens\W* must be at least 1, got (-\d|0\b)",  # vLLM: what room is left
    re.IGNORECASE,
)
# No wait helps a request that is above a whole minute's allowance. OpenAI gives it status 429, and Groq 413.
_ABOVE_ALLOWANCE = re.compile(r"request too large for(?!.{0,200}output tokens per)", re.IGNORECASE)
_ALLOWANCE = re.compile(r"limit:? ([1-9]\d{0,8}), requested:? ([1-9]\d{0,8})", re.IGNORECASE)
# A local server cannot load the model, or the chats that run at once have filled the cache that they share.
_OUT_OF_MEMORY = re.compile(
    r"context size has been exceeded|space in the kv cache|find a (memory|kv cache) slot"
    r"|failed to (load|allocate) (the )?(model|memory)|model failed to load|runner (process )?has terminated",
    re.IGNORECASE,
)
# Refusals of one field, in words that would suggest another cause. A shorter chat does not help with these.
_ABOUT_A_FIELD = re.compile(
    r"(description|name|id|user|key)\W{1,4}string too long|too long\W+(tools|functions)\W\d"
    r"|reasoning.summar(y|ies)",
    re.IGNORECASE,
)
# The server could not read the call that its model wrote: Groq, Ollama, llama.cpp.
_BAD_CALL = re.compile(
    r"tool_use_failed|output_parse_failed|failed to call a function|tool call validation failed"
    r"|(error parsing|failed to parse) (the )?tool call",
    re.IGNORECASE,
)
_TOOLS = re.compile(
    r"\b(tools|functions)\W{0,4}(array too long|maximum number)|maximum (number of )?tools|too many (tools|functions)"
    r"|at most \d+ (tools|function)|(not|that) support (tools\b|tool use|function calling)|enable-auto-tool-choice"
    r"|invalid schema for function|\.input_schema",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"insufficient[_ ](quota|balance|credits|funds)|credit balance|exceeded_current_quota|arrearage|blocked_api_access"
    r"|(specified|workspace|monthly)( api)? usage limit|spend(ing)?[_ ](limit|cap|alert)|billing[_ ]hard[_ ]limit"
    r"|budget[_ ](has been )?exceeded|exceeded ?budget|billing_(not_active|error)|enable billing"
    r"|credits are depleted|per (min|day)\b.{0,10}limit:? 0,",
    re.IGNORECASE,
)
_RETIRED = re.compile(
    r"model_(decommissioned|deprecated|retired|terminated)|deprecated_model|modeldeprecated"
    r"|(?<!for this )(?<!with this )(?<!for )(?<!with )\bmodel (\S+ )?(has been|is|was) "
    r"(decommissioned|deprecated|retired|discontinued|shut down|no longer (available|supported))"
    r"|reached (the end of its|its end of|end.of.)\s?life|\d\W? has been (retired|decommissioned)",
    re.IGNORECASE,
)
# A block on grounds of safety, whatever status it comes with.
_FILTERED = re.compile(
    r"content[_ ]?(filter|policy(?!_fallbacks)|management policy|exists risk|moderated)"
    r"|data_?inspection_?failed|prohibited_content"
    r"|\b(bio|cyber)_policy|policy_?violation|usage (policy|guidelines)|safety_(check|violation)|safety (system|reason)"
    r"|moderation_blocked|(input|prompt|content|request) was flagged|prompt injection|guardrail_intervened"
    r"|violated guardrail|new_sensitive|敏感|inappropriate content|sensitive[_ ]words|censorship"
    r"|blocked by .{0,20}safety|finish_?reason\W+safety",
    re.IGNORECASE,
)
# Words that mean such a block only where no other cause is named.
_BLOCKED = re.compile(r"(request|prompt|input|content|message|response|output) (was |is |has been )?blocked", re.I)
_PERHAPS_FILTERED = re.compile(
    rf"\b(flagged|guardrails?|moderation|safety|refusal|invalid_prompt)\b|{_BLOCKED.pattern}", re.IGNORECASE
)
# OpenRouter also gives the code invalid_prompt to a request of the wrong form.
_MALFORMED = re.compile(r"invalid responses api request|(unsupported|unknown) (parameter|value)", re.IGNORECASE)
# What a 403 says when it is about the account and not about the chat.
_OVER_LIMIT = re.compile(r"(key|budget|spend(ing)?|credit|usage) limit", re.IGNORECASE)
_SPENT = re.compile(r"(available|any|enough|out of) credits|billing[ _](is|not|disabled|to be)|quota|overdue", re.I)
_NO_ACCESS = re.compile(
    r"(your|missing|expired|use|no) api[ _]key|(not|un)[ _]?authenticated|authentication[ _](failed|error|required)"
    r"|(key|token|credentials?|account|organi[sz]ation|project|team|consumer)\b.{0,60}\b"
    r"(invalid|expired|disabled|revoked|suspended|deactivated|is (currently )?blocked|must be verified)"
    r"|(invalid|expired)[ _](token|credentials|key)|access_terminated|unpurchased|subscription|model_permission"
    r"|(have access to|allowed to access) (the |this )?model|unsupported_country|country, region|in your region"
    r"|not authorized to perform|virtual network|public access is disabled",
    re.IGNORECASE,
)
# What an error in a stream stands for when it has no status.
_LIKE_403 = re.compile(r"permission[_ -](error|denied)|forbidden", re.IGNORECASE)
_LIKE_400 = re.compile(r"invalid_request|data_residency|invalid_(base64_)?image|\bimage_\w+|_image_", re.IGNORECASE)
_LIKE_429 = re.compile(r"rate[_ -]?limit|too[_ ]many[_ ]requests|resource[_ ]exhausted|throttl", re.IGNORECASE)
_BAD_KEY = re.compile(
    r"(invalid|incorrect|valid|expired)[_ ](x-)?api[_ -]key|authentication_error|expired[_ ]key"
    r"|api[_ ]key[_ ](is |has |was |been )*(not valid|not found|invalid|expired|revoked|disabled|reported as leaked)"
    r"|organi[sz]ation[_ ](has been |is )?(disabled|restricted|must be verified)|user location is not supported"
    r"|\bkey (has |is )expired|model_terms_required",
    re.IGNORECASE,
)
_WRONG_API = re.compile(r"(use|only supported in) /?v1/responses", re.I)
_NO_MODEL = re.compile(
    r"model_not_(found|available)|(invalid|unknown)[_ ]model|model not exist|not a valid model"
    r"|model identifier is invalid",
    re.IGNORECASE,
)
# Gemini gives a wait of seconds even when it is the day's allowance that is spent.
_DAILY_QUOTA = re.compile(r'"quotaId":\s*"\w*PerDay')
_RETRY_DELAY = re.compile(r"retry_?(?:delay|after(?:_seconds)?)\W{1,6}(\d{1,9}(?:\.\d+)?)", re.IGNORECASE)
_WAIT = re.compile(r"(?:try again|retry) (?:in|after) ((?:\d{1,9}(?:\.\d+)? ?(?:ms|[hms])[a-z]* ?){1,3})", re.I)
_SECONDS_IN = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600}
_BY_STATUS = {
    401: Cause.KEY,
    402: Cause.QUOTA,
    404: Cause.ADDRESS,
    405: Cause.ADDRESS,
    407: Cause.SETUP,
    408: Cause.OVERLOADED,
    409: Cause.OVERLOADED,
    410: Cause.RETIRED,
    413: Cause.TOO_LONG,
    429: Cause.RATE_LIMITED,
    498: Cause.OVERLOADED,  # Groq's flex tier is full
}


class Failure(Exception):
    """One request failed. `said` may hold secrets, so it stays out of the exception's own text."""

    def __init__(self, cause: Cause, said: str, retry_after_seconds: float | None = None) -> None:
        super().__init__(cause.name)
        self.cause = cause
        self.said = said
        self.retry_after_seconds = retry_after_seconds

    @property
    def allowed_share(self) -> float:
        """How much of the request the provider would take, where it says so."""
        named = _ALLOWANCE.search(self.said)
        return int(named[1]) / int(named[2]) if named else 1


class RoundFailed(LLMError):
    """`said` must already be free of secrets."""

    def __init__(self, llm_name: str, cause: Cause, said: str) -> None:
        printable = "".join(char if char.isprintable() else " " for char in storable(said[:600]))
        super().__init__(_advice(cause), f"{llm_name}: {' '.join(printable.split())}")
        self.cause = cause

    def as_event(self, will_retry: bool = False, wait_seconds: float = 0) -> Failed:
        return Failed(
            cause=self.cause.name.lower(),
            detail=self.detail,
            was_refused=self.cause not in _AFTER_STARTING,
            will_retry=will_retry,
            wait_seconds=round(wait_seconds),
        )


def http_failure(status: int, headers: Mapping[str, str], body: str) -> Failure:
    try:
        said = _describe(json.loads(body))
    except (ValueError, RecursionError):
        said = re.sub(r"<[^<>]*>", " ", body)
    cause = Cause.QUOTA if _DAILY_QUOTA.search(body) else _cause(status, said)
    return Failure(cause, f"HTTP {status}: {said}", _retry_after(headers) or _wait_in(body))


def stream_failure(error: Any) -> Failure:
    """An error that came with status 200. Some carry the status that they stand for."""
    body = json.dumps(error, ensure_ascii=False)[:MAX_ERROR_CHARS]
    said = _describe(error)[:MAX_ERROR_CHARS] or body
    status = _status_in(error) or _guess_status(said)
    return Failure(_cause(status, said), f"Error in the stream: {said}", _wait_in(body))


def plain_name(field: str) -> str:
    """The same for `status_code`, `statusCode` and `Status-Code`."""
    return field.lower().replace("_", "").replace("-", "")


def _status_in(error: Any, depth: int = 0) -> int | None:
    if not isinstance(error, dict) or depth > 3:
        return None
    for name, value in error.items():
        if plain_name(name) in STATUS_FIELDS and re.fullmatch(r"[45]\d\d", str(value)):
            return int(value)
        if status := _status_in(value, depth + 1):
            return status
    return None


def _guess_status(said: str) -> int:
    if _LIKE_403.search(said):
        return 403
    if _LIKE_429.search(said):
        return 429
    if _LIKE_400.search(said) or _PERHAPS_FILTERED.search(said):
        return 400
    return 500


def _cause(status: int, said: str) -> Cause:
    """Wording decides before the status only where providers give that status to several causes."""
    # The first two can quote a call or a tool's description, which may hold any word.
    for pattern, cause in ((_BAD_CALL, Cause.BAD_CALL), (_ABOUT_A_FIELD, Cause.REFUSED), (_FILTERED, Cause.FILTERED)):
        if pattern.search(said):
            return cause
    if status == 403:
        return _cause_of_403(said)
    first = (
        (_QUOTA, Cause.QUOTA),
        (_WRONG_API, Cause.WRONG_API),
        (_RETIRED, Cause.RETIRED),
        (_NO_MODEL, Cause.ADDRESS),
        (_TOOLS, Cause.TOOLS),
        (_ABOVE_ALLOWANCE, Cause.TOO_LONG),
        (_OUT_OF_MEMORY, Cause.OVERLOADED),
    )
    for pattern, cause in first:
        if pattern.search(said):
            return cause
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    for pattern, cause in ((_TOO_LONG, Cause.TOO_LONG), (_BAD_KEY, Cause.KEY)):
        if pattern.search(said):
            return cause
    if status >= 500 and not _BLOCKED.search(said):  # "moderation is down" is an outage
        return Cause.OVERLOADED
    if _PERHAPS_FILTERED.search(said) and not _MALFORMED.search(said):
        return Cause.FILTERED
    return Cause.REFUSED


def _cause_of_403(said: str) -> Cause:
    """Providers block chats with this status too, so only one that is plainly about the account may fall back."""
    in_order = (
        (_QUOTA, Cause.QUOTA),
        (_OVER_LIMIT, Cause.QUOTA),  # OpenRouter calls a budget a guardrail too
        (_PERHAPS_FILTERED, Cause.FILTERED),
        (_SPENT, Cause.QUOTA),
        (_NO_MODEL, Cause.ADDRESS),
        (_BAD_KEY, Cause.KEY),
        (_NO_ACCESS, Cause.KEY),
    )
    for pattern, cause in in_order:
        if pattern.search(said):
            return cause
    return Cause.FORBIDDEN


def _describe(error: Any, depth: int = 0) -> str:
    """The telling fields of any provider's error. Not `input`, where validators repeat the user's text."""
    if error is None or depth > 8:
        return ""
    if isinstance(error, dict):
        error = [value for name, value in error.items() if _is_telling(plain_name(name), value)]
    if isinstance(error, list):
        return " ".join(filter(None, (_describe(item, depth + 1) for item in error)))
    return str(error)


def _is_telling(name: str, value: Any) -> bool:
    if name in _TELLING_FIELDS or name in STATUS_FIELDS or ERROR_FIELD.fullmatch(name):
        return True
    return isinstance(value, dict) and name not in ("input", "body", "request")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    try:
        return max(0, email.utils.parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def _wait_in(body: str) -> float | None:
    """A field such as Gemini's `retryDelay`, or words such as OpenAI's "try again in 1m26.4s"."""
    waits = []
    if named := _RETRY_DELAY.search(body):
        waits.append(float(named[1]))
    if worded := _WAIT.search(body):
        amounts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|mil|[hms])", worded[1].lower())
        waits.append(sum(float(amount) * _SECONDS_IN[unit] for amount, unit in amounts))
    return max(waits, default=None)  # Gemini gives both, and rounds the field down


def _advice(cause: Cause) -> str:
    return {
        Cause.UNREACHABLE: _("The model's server cannot be reached. Try again, and tell an administrator if it lasts."),
        Cause.OVERLOADED: _("The model's provider is overloaded or down. Try again in a moment."),
        Cause.RATE_LIMITED: _("The model's provider is limiting the rate of requests. Try again in a minute."),
        Cause.BROKEN: _("The model's reply broke off. Try again."),
        Cause.EMPTY: _("The model gave no answer. Try again, or put it another way."),
        Cause.BAD_CALL: _("The model could not write a valid tool call. Try again, or put it another way."),
        Cause.SILENT: _("The model took too long to answer. Try again."),
        Cause.KEY: _("The model's provider refused access. Ask an administrator to check the API key."),
        Cause.QUOTA: _("The account at the model's provider is out of credit. Tell an administrator."),
        Cause.ADDRESS: _("The model was not found. Ask an administrator to check its base URL and model name."),
        Cause.RETIRED: _("The provider has retired this model. Ask an administrator to choose another."),
        Cause.WRONG_API: _("This model needs the Responses API. Ask an administrator to choose it."),
        Cause.CERTIFICATE: _("A secure connection to the model's server could not be made. Tell an administrator."),
        Cause.SETUP: _("The model is not set up correctly. Ask an administrator to test it."),
        Cause.TOO_LONG: _("This is too long for the model. Send a shorter message, or start a new chat."),
        Cause.FILTERED: _("The provider's content filter refused this chat. Edit the message, or start a new chat."),
        Cause.FORBIDDEN: _("The model's provider forbade this request. Edit the message, or tell an administrator."),
        Cause.TOOLS: _("The model cannot take this agent's tools. Ask an administrator for fewer, or another model."),
        Cause.REFUSED: _("The model's provider refused the request. Try a new chat, or tell an administrator."),
        Cause.OPTION: _("The agent's model refused this request's `%(option)s`. Change it, or leave it out."),
        Cause.OVERSIZED: _("The model sent more than this server accepts. Ask for less at a time."),
    }[cause]


def staff_hint(cause: Cause) -> str:
    return {
        Cause.UNREACHABLE: _("The server cannot be reached. Check the base URL, and that the server is running."),
        Cause.CERTIFICATE: _("The server's certificate is not trusted."),
        Cause.KEY: _("Access was refused. Check the API key."),
        Cause.FORBIDDEN: _("The request was forbidden. Check the API key, and the provider's rules for it."),
        Cause.QUOTA: _("The account is out of credit, or has reached a limit on its spending."),
        Cause.ADDRESS: _("Not found. Check the model's name, the API, and the base URL, which often ends in /v1."),
        Cause.RETIRED: _("The provider has retired this model. Choose another."),
        Cause.WRONG_API: _("This model needs the Responses API. Choose it in the API field."),
        Cause.RATE_LIMITED: _("The provider is limiting the rate of requests."),
        Cause.OVERLOADED: _("The server is overloaded, or reports an error of its own."),
        Cause.SILENT: _("The server did not answer in time."),
        Cause.TOOLS: _("This model takes no tools. It can chat, in an agent without MCP services."),
        Cause.REFUSED: _("The request was refused. Check the model's name, the API and the parameters."),
    }.get(cause, "")
