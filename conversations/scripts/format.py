"""The format of a chat script."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints, model_validator

from agents.documents import read_document


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"This is not a regular expression: {error}") from None
    return pattern


Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
OneOrMore = Annotated[list[Words], BeforeValidator(_listed)]


class Expectations(BaseModel):
    contains: OneOrMore = []
    not_contains: OneOrMore = []
    matches: Annotated[list[Annotated[Words, AfterValidator(_regex)]], BeforeValidator(_listed)] = []
    tools: OneOrMore | None = None


class ScriptTurn(BaseModel):
    say: Words
    approve: OneOrMore = []
    expect: Expectations = Expectations()

    @model_validator(mode="before")
    @classmethod
    def _from_bare_text(cls, value: Any) -> Any:
        return {"say": value} if isinstance(value, str) else value


class Script(BaseModel):
    name: str = ""
    agent: Words
    turns: list[ScriptTurn] = Field(min_length=1)


def read_script(path: Path) -> Script:
    script = read_document(path, Script)
    script.name = script.name.strip() or path.stem
    return script
