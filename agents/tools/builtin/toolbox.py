"""A turn's tools with the built-in ones added."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError

from agents.runtime.builtins import BUILT_IN, BuiltinTool, StandIn
from agents.runtime.calls import Tools
from agents.runtime.parts import Notice
from agents.runtime.tools import CallListener, OfferedTool, ToolResult
from agents.tools.arguments import with_json_decoded
from agents.tools.schemas import Schema, provider_schema

logger = logging.getLogger(__name__)


class WithBuiltins:
    def __init__(self, others: Tools, builtins: Sequence[BuiltinTool[Any]], stand_in: StandIn | None = None) -> None:
        self._others, self._stand_in = others, stand_in
        self._builtins: dict[str, BuiltinTool[Any]] = {each.name: each for each in builtins}
        self.tools = (*others.tools, *map(_offered, builtins))
        self.instructions = others.instructions

    @property
    def notices(self) -> tuple[Notice, ...]:
        return self._others.notices

    async def call(self, tool: OfferedTool, arguments: dict[str, Any], listener: CallListener) -> ToolResult:
        if tool.service_id != BUILT_IN or tool.name not in self._builtins:
            return await self._others.call(tool, arguments, listener)
        if self._stand_in and (recorded := self._stand_in(tool.name, arguments)):
            return recorded
        builtin = self._builtins[tool.name]
        given = {name: value for name, value in arguments.items() if value is not None}  # models write null for "none"
        try:
            checked = builtin.arguments.model_validate(given)
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
            return ToolResult(f"The tool was not run. {'; '.join(problems)}.", "skipped")
        try:
            return await builtin.run(checked)
        except Exception:
            logger.exception("The built-in tool %s failed", tool.name)
            return ToolResult("The tool failed on the server. The cause is in its log.", "error")

    def close(self) -> None:
        self._others.close()


def _offered(builtin: BuiltinTool[Any]) -> OfferedTool:
    model: type = builtin.arguments
    schema = _schema(model)
    return OfferedTool(
        offered_name=builtin.name,
        name=builtin.name,
        service="",
        service_id=BUILT_IN,
        description=builtin.description,
        parameters=schema,
        decode=lambda arguments: with_json_decoded(arguments, schema),
        read_only=True,
        needs_approval=False,
    )


@cache
def _schema(arguments: type[BaseModel]) -> Schema:
    return provider_schema(arguments.model_json_schema())
