"""The format of a chat script."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, PositiveInt, StringConstraints, model_validator

from chatproject.core.yaml_files.reading import FreeForm

MAX_PATTERN_CHARS = 500


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


def _bare_text_as(key: str) -> Any:
    return model_validator(mode="before")(
        classmethod(lambda cls, value: {key: value} if isinstance(value, str) else value)  # type: ignore[arg-type]
    )


Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
OneOrMore = Annotated[list[Words], BeforeValidator(_listed)]
Pattern = Annotated[Words, StringConstraints(max_length=MAX_PATTERN_CHARS)]


class ExpectedCall(BaseModel):
    tool: Words
    arguments: dict[str, FreeForm] = {}  # the call may have more

    _from_bare_text = _bare_text_as("tool")


class Expectations(BaseModel):
    contains: OneOrMore = []
    not_contains: OneOrMore = []
    matches: Annotated[list[Pattern], BeforeValidator(_listed)] = []
    tools: Annotated[list[ExpectedCall], BeforeValidator(_listed)] | None = None
    not_tools: OneOrMore = []
    held: Annotated[list[ExpectedCall], BeforeValidator(_listed)] = []
    sources: OneOrMore = []
    cites: OneOrMore = []
    rubric: OneOrMore = []
    max_seconds: Annotated[FiniteFloat, Field(gt=0)] | None = None
    max_tokens: PositiveInt | None = None


class Recording(BaseModel):
    tool: Words
    arguments: dict[str, FreeForm] | None = None  # exactly these; None stands for any
    result: str
    is_error: bool = False


# A key whose entries were all deleted still means "no real tools".
Recordings = Annotated[list[Recording] | None, BeforeValidator(lambda value: [] if value is None else _listed(value))]


class ScriptTurn(BaseModel):
    say: Words
    attach: OneOrMore = []
    approve: OneOrMore = []
    recorded: Recordings = None
    expect: Expectations = Expectations()

    _from_bare_text = _bare_text_as("say")


class Script(BaseModel):
    """As it is kept with an agent."""

    name: str = ""
    agent: Words | None = None
    judge: Words | None = None  # an LLM config
    group: Words | None = None
    recorded: Recordings = None
    turns: list[ScriptTurn] = Field(min_length=1)

    @property
    def is_recorded(self) -> bool:
        """One recording anywhere keeps the whole script away from real tools."""
        return self.recorded is not None or any(turn.recorded is not None for turn in self.turns)

    @property
    def real_approvals(self) -> set[str]:
        return set() if self.is_recorded else {name for turn in self.turns for name in turn.approve}


class ScriptFile(Script):
    agent: Words
