"""DuckDB, which only child processes import, and the names of tables and columns."""

from itertools import count
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MEMORY_MEGABYTES = 512


def connect() -> "DuckDBPyConnection":
    import duckdb

    return duckdb.connect(
        config={
            "threads": 1,  # which also keeps rows in the file's order, and sums of floats repeatable
            "memory_limit": f"{MEMORY_MEGABYTES}MiB",
            "temp_directory": "",  # or it would go on to fill the disk
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,  # or a variable of ours could be read as a table
        }
    )


def identifier(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def unique(name: str, taken: set[str]) -> str:
    """The name or a numbered one, which is then taken too. SQL does not tell capitals from small letters."""
    free = name
    for number in count(2):
        if free.lower() not in taken:
            break
        free = f"{name}_{number}"
    taken.add(free.lower())
    return free
