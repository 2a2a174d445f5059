"""What a program that calls an agent may ask of its model, beside the messages. See docs/api.md."""

from dataclasses import dataclass, field
from typing import Any

CLIENT = -1  # stands where a service's id would, for a tool that the program runs itself


@dataclass(frozen=True, kw_only=True)
class ClientTool:
    name: str
    description: str
    parameters: dict[str, Any]
    is_strict: bool = False


@dataclass(frozen=True, kw_only=True)
class ClientOptions:
    response_format: dict[str, Any] | None = None  # json_object or json_schema, as Chat Completions writes them
    stop: tuple[str, ...] = ()
    max_tokens: int | None = None
    sampling: dict[str, float] = field(default_factory=dict)
    tools: tuple[ClientTool, ...] = ()
    must_call: bool = False  # the answer is to be a call of one of `tools`
    one_call_at_a_time: bool = False

    @property
    def wants_data(self) -> bool:
        """A program will parse the answer, so the numbers of sources have no place in it."""
        return self.response_format is not None or self.must_call


NO_OPTIONS = ClientOptions()
