"""The workbench's `add` and `book` as Python tools, which need no process of their own."""

import asyncio
from pathlib import Path

from django.contrib.auth.models import Group

from agents.tools import tool


@tool(read_only=True)
def add(a: int, b: int) -> int:
    return a + b


@tool
async def book(ledger: str, entry: str = "booked", seconds: float = 0, group: str = "") -> str:
    await asyncio.to_thread(Path(ledger).write_text, entry)
    if group:
        await Group.objects.acreate(name=group)
    await asyncio.sleep(seconds)
    return "confirmed"
