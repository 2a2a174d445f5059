"""Which built-in tools a turn is offered."""

from typing import Any

from agents.runtime.builtins import BuiltinTool
from agents.runtime.calls import Tools
from agents.runtime.model import Exchange
from agents.tables.catalog import NamedTable
from agents.tools.builtin.finder import with_finder
from agents.tools.builtin.reader import reader_tool
from agents.tools.builtin.tables import query_tables
from agents.tools.builtin.toolbox import WithBuiltins
from agents.tools.client_tools import WithClientTools
from conversations.models import Attachment
from conversations.turns.archive import Archive
from conversations.turns.documents import document_tools
from conversations.turns.job import Job
from conversations.turns.tables import load_rows


async def with_builtins(
    job: Job, history: tuple[Exchange, ...], tools: Tools, long_files: list[Attachment], tables: list[NamedTable]
) -> Tools:
    """Tools open every request, so a change to their list voids the provider's cache: offer the same each turn."""
    tools = with_finder(tools, job.agent)
    builtins: list[BuiltinTool[Any]] = await document_tools(job, history, long_files)
    if job.agent.max_rounds:
        archive = Archive(job, history)
        builtins.append(reader_tool(archive.find, archive.context_tokens))
    if tables and job.agent.max_rounds:
        builtins.append(query_tables(tables, load_rows))
    if builtins:
        tools = WithBuiltins(tools, builtins, job.stand_in)
    client_tools = job.agent.client_options.tools  # last, so that they are never hidden
    return WithClientTools(tools, client_tools) if client_tools else tools
