"""What the two APIs' requests share. Only the fields named here can reach a provider."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, field_validator, model_validator

from agents.llm.values import plain_json
from agents.runtime.client_options import ClientOptions, ClientTool
from chatproject.core.refusals import Refusal
from conversations.api.v1.messages import ChatMessage, Unsupported

JSON = dict[str, Any]
PlainJSON = Annotated[JSON, AfterValidator(plain_json)]
PlainText = Annotated[str, AfterValidator(plain_json)]
# For no limit, programs send -1, 0 or the largest number that they have.
TokenLimit = Annotated[int, AfterValidator(lambda limit: limit if 0 < limit < 2**31 - 1 else None)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]

MAX_TOOLS = 128  # as at OpenAI


class FunctionTool(BaseModel):
    name: Name
    description: PlainText | None = None
    parameters: PlainJSON | None = None
    strict: bool | None = None

    @field_validator("parameters")
    @classmethod
    def _of_an_object(cls, schema: JSON | None) -> JSON | None:
        match {"type": "object", "properties": {}, "required": []} | (schema or {}):
            case {"type": "object", "properties": dict(properties), "required": list(required)}:
                has_schemas = all(isinstance(each, dict) for each in properties.values())
                if has_schemas and all(isinstance(name, str) for name in required):
                    return schema
        raise ValueError("it must be the JSON Schema of an object")

    def as_client_tool(self) -> ClientTool:
        return ClientTool(
            name=self.name,
            description=self.description or "",
            parameters={"type": "object", "properties": {}} | (self.parameters or {}),
            is_strict=bool(self.strict),
        )


class JSONSchema(BaseModel):
    name: Name = "answer"
    description: PlainText | None = None
    schema_: PlainJSON = Field(alias="schema")
    strict: bool | None = None


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JSONSchema | None = None

    def as_json(self) -> JSON | None:
        if self.type != "json_schema":
            return None if self.type == "text" else {"type": self.type}
        if not self.json_schema:
            raise Refusal("The format `json_schema` needs its `json_schema`, with a `schema`.")
        return self.model_dump(by_alias=True, exclude_none=True)


class AgentRequest(BaseModel):
    """Each API adds its own names for the conversation and the options."""

    # What would change the meaning of the answer if it were ignored, and what to do instead.
    UNSUPPORTED: ClassVar[dict[str, str]] = {}

    model: str = Field(description="An agent's slug")
    stream: bool | None = None
    temperature: FiniteFloat | None = None  # providers differ in their ranges, and what one refuses is left out
    top_p: FiniteFloat | None = None
    tools: list[FunctionTool] | None = Field(None, max_length=MAX_TOOLS)
    tool_choice: Literal["auto", "none", "required"] | PlainJSON | None = None
    parallel_tool_calls: bool | None = None

    def chat_messages(self) -> list[ChatMessage]:
        raise NotImplementedError

    def options(self) -> ClientOptions:
        tools, must_call = self._chosen_tools()
        return ClientOptions(
            sampling=self.model_dump(include=_SAMPLING, exclude_none=True),
            tools=tuple(tool.as_client_tool() for tool in tools),
            must_call=must_call,
            one_call_at_a_time=bool(tools) and self.parallel_tool_calls is False,
        )

    @model_validator(mode="before")
    @classmethod
    def _supported(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        for name, advice in cls.UNSUPPORTED.items():
            if body.get(name) not in (None, False, "", []):
                raise Unsupported(f"`{name}` is not supported. {advice}")
        body = {name: value for name, value in body.items() if value not in ("", {})}  # left empty in a program's form
        if body.get("tool_choice") == "none":
            return body | {"tools": None}
        if isinstance(body.get("tools"), list):
            return body | {"tools": [_function_in(tool) for tool in body["tools"]]}
        return body

    def _chosen_tools(self) -> tuple[list[FunctionTool], bool]:
        """Those that the model may call, and whether it must."""
        tools = {tool.name: tool for tool in self.tools or ()}
        if len(tools) < len(self.tools or ()):
            raise Refusal("Two of `tools` have the same name.")
        match self.tool_choice:
            case {"allowed_tools": {"tools": list(allowed), "mode": mode}} | {"tools": list(allowed), "mode": mode}:
                return _among(tools, allowed), mode == "required"
            case dict() as choice:
                return _among(tools, [choice]), True
            case "required" if not tools:
                raise Refusal("`tool_choice` requires a call, and there are no `tools`.")
        return list(tools.values()), self.tool_choice == "required"


_SAMPLING = {"temperature", "top_p", "presence_penalty", "frequency_penalty", "seed"}


def _function_in(tool: Any) -> Any:
    """Chat Completions nests a function's fields, and Responses does not."""
    if not isinstance(tool, dict):
        return tool
    if (kind := tool.get("type", "function")) != "function":
        raise Unsupported(f"A tool of the type {str(kind)[:50]!a} is not supported. Send only functions.")
    return tool.get("function", tool)


def _among(tools: dict[str, FunctionTool], choices: list[Any]) -> list[FunctionTool]:
    names = [each.get("name") for each in map(_function_in, choices) if isinstance(each, dict)]
    if not names or not all(isinstance(name, str) and name in tools for name in names):
        raise Refusal("`tool_choice` must name a function among `tools`.")
    return [tool for name, tool in tools.items() if name in names]
