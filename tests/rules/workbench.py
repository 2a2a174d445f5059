"""Tools like those of tests/support/workbench.py. Rules are the same for every kind, and these start no process."""

import asyncio
from pathlib import Path

from agents.tools import tool


@tool(read_only=True)
def add(a: int, b: int) -> str:
    return str(a + b)


@tool(read_only=True)
async def wait_for(path: str) -> str:
    while not Path(path).exists():
        await asyncio.sleep(0.02)
    return "it is there"


@tool
async def book(ledger: str, entry: str = "booked", seconds: float = 0) -> str:
    with Path(ledger).open("a") as file:
        file.write(f"{entry}\n")
    await asyncio.sleep(seconds)
    return "confirmed"
