"""Each agent as a tool of an MCP server, over Streamable HTTP. It is routed ahead of Django."""

import asyncio
import json
from contextlib import aclosing, suppress
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.http.request import split_domain_port, validate_host
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from agents.runtime.model import UserMessage
from agents.runtime.parts import ToolStarted
from chatproject import __version__
from chatproject.accounts.models import APIToken, User
from chatproject.core.database import query
from chatproject.core.refusals import NotFound, Overloaded, Refusal
from chatproject.core.text import storable
from conversations.api import programs
from conversations.api.auth import UNAUTHENTICATED, bearer_token, is_our_origin
from conversations.api.mcp import cancellation
from conversations.api.programs import ask_agent, usable_agents
from conversations.chats.sessions import usable_agent
from conversations.chats.sources import SourceList, listed_sources
from conversations.models import Source, Status
from conversations.turns.follow import Reader
from conversations.turns.process import this_process
from conversations.turns.start import checked_text

SHORT_MESSAGE_BYTES = 200_000  # a longer one is a call, and is not worth parsing twice
ARGUMENTS = {
    "type": "object",
    "properties": {"message": {"type": "string", "description": "The whole request. The agent remembers no other."}},
    "required": ["message"],
}


def _caller(context: ServerRequestContext) -> User:
    assert context.request
    return context.request.scope["user"]


async def _list_tools(context: ServerRequestContext, params: Any) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=agent.slug,
            title=agent.name,
            description=f"Ask the agent “{agent.name}”. {agent.description}".strip(),
            input_schema=ARGUMENTS,
        )
        for agent in await usable_agents(_caller(context))
    ]
    return types.ListToolsResult(tools=tools)


async def _call_tool(context: ServerRequestContext, params: types.CallToolRequestParams) -> types.CallToolResult:
    try:
        await query(usable_agent, _caller(context), params.name)
        # A task of its own, since a stateless turn stops when the task that asked for it ends.
        return await asyncio.create_task(_answer(context, params.name, (params.arguments or {}).get("message")))
    except NotFound:
        # MCP makes this an error of the protocol. `isError` is for a tool that exists.
        raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {storable(params.name[:100])}") from None
    except Refusal as refusal:
        return types.CallToolResult(content=[types.TextContent(text=str(refusal))], is_error=True)


async def _answer(context: ServerRequestContext, slug: str, message: Any) -> types.CallToolResult:
    if not isinstance(message, str) or not (text := checked_text(message)):
        raise Refusal("`message` must be text that is not empty.")
    assert context.request
    key = cancellation.request_key(context.request.headers, context.request_id)
    reader = await ask_agent(_caller(context), slug, ((UserMessage(text),),), Source.MCP, request_key=key)
    steps = 0
    async with aclosing(reader.updates) as updates:
        async for update in updates:
            for started in (part for part in update.parts if isinstance(part, ToolStarted)):
                steps += 1
                await context.session.report_progress(steps, message=reader.reply.calls[started.call_id].request.name)
    assert update.ending and reader.turn_id
    if update.ending.status == Status.STOPPED and await cancellation.was_cancelled(reader.turn_id):
        context.request.scope["response"].is_withheld = True
    origin = settings.PUBLIC_URL or str(context.request.base_url).removesuffix("/")
    return _result(reader, update.ending.failure, await listed_sources(reader.reply), origin)


def _result(reader: Reader, failure: str, sources: SourceList, origin: str) -> types.CallToolResult:
    """The calling model reads only the content, so the sources and the denied calls are named there too."""
    denied = programs.denied_calls(reader)
    texts = [reader.reply.text, sources.as_text(origin), *(notice["message"] for notice in programs.notices(reader))]
    if denied:
        names = ", ".join(call["name"] for call in denied)
        texts.append(f"These calls need approval, and nobody could be asked, so they were not run: {names}")
    content: list[types.ContentBlock] = [types.TextContent(text=text) for text in [*texts, failure] if text]
    content += [_file_block(**file) for file in programs.files(reader)]
    extras = {"denied_calls": denied, "sources": sources.as_json(origin)}
    meta = {name: items for name, items in extras.items() if items} or None
    return types.CallToolResult(content=content, is_error=bool(failure), _meta=meta)


def _file_block(name: str, media_type: str, data: str) -> types.ContentBlock:
    if media_type.startswith("image/"):
        return types.ImageContent(data=data, mime_type=media_type)
    if media_type.startswith("audio/"):
        return types.AudioContent(data=data, mime_type=media_type)
    resource = types.BlobResourceContents(uri=f"attachment:///{quote(name)}", blob=data, mime_type=media_type)
    return types.EmbeddedResource(resource=resource)


_server = Server("Agent Chat", version=__version__, on_list_tools=_list_tools, on_call_tool=_call_tool)


async def mcp_application(scope: Scope, receive: Receive, send: Send) -> None:
    headers = Headers(scope=scope)
    host, origin = headers.get("host", ""), headers.get("origin")
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        return await JSONResponse({"error": "This host is not in ALLOWED_HOSTS."}, 400)(scope, receive, send)
    if origin and not is_our_origin(origin, host):
        return await JSONResponse({"error": "Pages of other sites cannot call this."}, 403)(scope, receive, send)
    if not (user := await query(APIToken.objects.user_for, bearer_token(headers.get("authorization", "")))):
        return await JSONResponse({"error": UNAUTHENTICATED}, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
    return await _serve(user, Request({**scope, "user": user}, receive), send)


async def _serve(user: User, request: Request, send: Send) -> None:
    """The SDK keeps nothing between requests, so what ties two of them together is seen to here."""
    try:
        body = await request.body()
    except ClientDisconnect:
        return
    match _short_message(body):
        case {"method": "initialize"}:
            send = cancellation.with_session_id(send)
        case {"method": "tools/call", "id": int() | str() as request_id}:
            try:
                this_process().admission.check_room()
            except Overloaded as refusal:  # here it can still have a status. Later it is the tool's error
                error = {"code": types.INTERNAL_ERROR, "message": str(refusal)}
                answer = JSONResponse({"jsonrpc": "2.0", "id": request_id, "error": error}, 503, refusal.headers)
                await answer(request.scope, request.receive, send)
                return
        case {"method": "notifications/cancelled", "params": {"requestId": int() | str() as request_id}}:
            await cancellation.cancel(user, request.headers, request_id)
    response = cancellation.Response(send)
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    # One manager per request, because Daphne has no lifespan events to keep one alive.
    manager = StreamableHTTPSessionManager(_server, stateless=True)
    async with manager.run():
        await manager.handle_request({**request.scope, "response": response}, receive, response.send)


def _short_message(body: bytes) -> Any:
    if len(body) <= SHORT_MESSAGE_BYTES:
        with suppress(ValueError, RecursionError):  # the SDK says what is wrong with it
            return json.loads(body)
    return None
