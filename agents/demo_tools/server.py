from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from agents.demo_tools import calculator, clock

server = MCPServer("demo-tools", log_level="ERROR")
read_only_tool = server.tool(
    annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False), structured_output=False
)


@read_only_tool
def calculate(expression: str) -> str:
    """Calculate an arithmetic expression, such as (2 + 3) * 4, 2^8, sqrt(81) or 20% of 50."""
    try:
        return calculator.calculate(expression)
    except ValueError as error:
        raise ToolError(str(error)) from error


@read_only_tool
def current_time(timezone: str = "UTC") -> str:
    """Get the current time, date and day of the week in a time zone, such as Europe/Paris or UTC."""
    try:
        return clock.current_time(timezone)
    except ValueError as error:
        raise ToolError(str(error)) from error


if __name__ == "__main__":
    server.run()
