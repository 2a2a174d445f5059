"""An MCP server on stdio for the tests of turns, with a tool that leaves a trace each time it runs."""

import base64
from pathlib import Path
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context, Elicit, Image, MCPServer, Resolve
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")

server = MCPServer("workbench", log_level="ERROR")
read_only = server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)


@read_only
def add(a: int, b: int) -> str:
    return str(a + b)


@read_only
def recite(middle: str, chars: int) -> str:
    half = "Nothing happened on this day.\n" * (chars // 60 + 1)
    return f"{half}{middle}\n{half}"


@read_only
async def wait_for(path: str, ctx: Context) -> str:
    """Returns once the file exists. Leaves PATH.waiting behind while it runs."""
    marker = Path(f"{path}.waiting")
    marker.touch()
    try:
        await ctx.report_progress(1, 2, "halfway")
        while not Path(path).exists():
            await anyio.sleep(0.02)
    finally:
        marker.unlink(missing_ok=True)
    return "it is there"


@read_only
def draw(path: str = "", format: str = "gif", captions: list[str] | None = None) -> Image:
    return Image(data=Path(path).read_bytes() if path else PIXEL, format=format)


class Party(BaseModel):
    guests: int = Field(ge=1, title="Guests")
    outdoors: bool = False


def ask_party() -> Elicit[Party]:
    return Elicit("How many are coming?", Party)


@read_only
def plan(party: Annotated[Party, Resolve(ask_party)]) -> str:
    return f"table for {party.guests}"


@server.tool(structured_output=False)
async def book(ledger: str, entry: str = "booked", seconds: float = 0) -> str:
    with Path(ledger).open("a") as file:
        file.write(f"{entry}\n")
    await anyio.sleep(seconds)
    return "confirmed"


if __name__ == "__main__":
    server.run()
