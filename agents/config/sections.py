"""Sections of the config file whose models belong to another app. They are loaded after the agents."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import Model
from pydantic import BaseModel, create_model

from agents.config.schema import ConfigFile

Warn = Callable[[str, str], None]  # takes a key of the entry, and a cause


@dataclass(frozen=True)
class Section:
    entry: type[BaseModel]  # it has a `name`
    load: Callable[[Any, Warn], Model]  # saves one entry, or raises a ValidationError by the entry's keys
    dump: Callable[[], list[dict[str, Any]]]


SECTIONS: dict[str, Section] = {}  # each app adds its own


def whole_file() -> type[ConfigFile]:
    fields: dict[str, Any] = {name: (list[each.entry] | None, None) for name, each in SECTIONS.items()}  # type: ignore[name-defined]
    return create_model("ConfigFile", __base__=ConfigFile, **fields)
