"""A calling program's options, joined to the parameters that staff set. Each wire translates the outcome."""

import re
from typing import Any

from agents.llm.config import OUTPUT_LIMITS
from agents.llm.presets import Quirks
from agents.llm.wire import Wire
from agents.runtime.client_options import ClientOptions
from agents.runtime.model import Prompt

_MOST_STOPS = 4  # that OpenAI takes. stops.py sees to the rest
# Some servers prefer a name of their own for the limit.
_LIMITS = (*OUTPUT_LIMITS, "max_new_tokens", "n_predict", "num_predict")


def with_client_options(staff: dict[str, Any], prompt: Prompt, wire: Wire, quirks: Quirks) -> dict[str, Any]:
    options = prompt.options
    parameters: dict[str, Any] = {name: options.sampling[name] for name in sampling_sent(staff, options, wire, quirks)}
    parameters |= staff
    if options.max_tokens and "max_tokens" not in quirks.refuses_of_client:
        parameters = _with_lower_limit(parameters, options.max_tokens)
    if options.stop and wire.takes_stop:
        own = parameters.get("stop") or []
        if isinstance(own, str):
            own = [own]
        parameters["stop"] = list(dict.fromkeys([*own, *options.stop]))[: max(len(own), _MOST_STOPS)]
    if options.response_format and not puts_off_format(prompt, quirks):
        parameters["response_format"] = options.response_format
    if prompt.forced_tool:
        parameters["tool_choice"] = {"type": "function", "function": {"name": prompt.forced_tool}}
    elif options.must_call:
        parameters["tool_choice"] = "required"
    if options.one_call_at_a_time:
        parameters["parallel_tool_calls"] = False
    return parameters


def puts_off_format(prompt: Prompt, quirks: Quirks) -> bool:
    """Until a last round without tools, which the loop adds."""
    return bool(prompt.options.response_format and prompt.tools and not quirks.takes_format_with_tools)


def sampling_sent(staff: dict[str, Any], options: ClientOptions, wire: Wire, quirks: Quirks) -> list[str]:
    """The names of those of the program's sampling parameters that go to this model."""
    left_out = {*staff, *quirks.refuses, *quirks.refuses_of_client}
    return [name for name in options.sampling if name in wire.sampling and name not in left_out]


def _with_lower_limit(parameters: dict[str, Any], asked: int) -> dict[str, Any]:
    """The lowest of all, under each name that staff used. Their `null` or -1 is no limit."""
    own = {name: parameters[name] for name in _LIMITS if name in parameters}
    # Many servers also take a number in quotes.
    numbers = [int(limit) if isinstance(limit, str) and limit.isdecimal() else limit for limit in own.values()]
    lowest = min([asked, *(int(limit) for limit in numbers if isinstance(limit, int | float) and limit >= 1)])
    names = [name for name, limit in own.items() if limit is not None]
    if not set(names) & set(OUTPUT_LIMITS):
        names.append("max_tokens")
    rest = {name: value for name, value in parameters.items() if name not in own}
    return rest | dict.fromkeys(names, lowest)


def option_named_in(said: str, options: ClientOptions) -> str:
    """The one that a provider's refusal is about, among those that change an answer and so are never left out."""
    spellings = [
        ("tool_choice", options.must_call, r"tool.?choice|forced (tool|function)"),
        (
            "response_format",
            options.response_format,
            r"response.?(format|schema|mime)|(text|output|output_config)[._ ]format|json.?(schema|object|mode)"
            r"|structured output|grammar",
        ),
        ("stop", options.stop, r"\bstop(\b|.?sequences)"),
        ("strict", any(tool.is_strict for tool in options.tools), r"\bstrict\b"),
        ("max_tokens", options.max_tokens, r"max.?(completion.?|output.?)?tokens"),
        ("tools", options.tools, r"\b(tools?|functions?|input_schema)\b"),
    ]
    return next((name for name, is_set, words in spellings if is_set and re.search(words, said, re.IGNORECASE)), "")
