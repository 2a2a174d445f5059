"""The tools of catalogue.py as Python functions. CATALOGUE_TOOLS says how many."""

import os

from agents.tools import tool
from benchmarks import catalogue


def declared(definition):
    def function(step: int, id: str = "", owner: str = "", since: str = "", limit: int = 20) -> str:
        return catalogue.result(step)

    function.__name__, function.__doc__ = definition["name"], definition["description"]
    return tool(function)


globals().update({each["name"]: declared(each) for each in catalogue.definitions(int(os.environ["CATALOGUE_TOOLS"]))})
