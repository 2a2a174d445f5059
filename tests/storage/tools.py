from agents.tools import File, tool
from tests.files.samples import png
from tests.rules.workbench import book  # noqa: F401


@tool(read_only=True)
def draw() -> File:
    return File("chart.png", png())


@tool(read_only=True)
def recite() -> str:
    return f"{'sand ' * 20_000}\nThe access code is 4711.\n{'sand ' * 20_000}"
