"""Inserts whose SQL is built once, for the rows that every turn writes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections, models

M = TypeVar("M", bound=models.Model)

_ROWS_PER_INSERT = 250  # SQLite takes 32,766 values in a statement

# Fields that hand a value of this type to the driver unchanged. Their subclasses may not.
_AS_THEY_ARE: dict[type, type] = {
    models.CharField: str,
    models.TextField: str,
    models.BooleanField: bool,
    models.ForeignKey: int,
    models.BigIntegerField: int,
    models.PositiveIntegerField: int,
    models.PositiveBigIntegerField: int,
}


class Insert(Generic[M]):
    """Like `bulk_create`, so no signal is sent. A row that repeats a stored one's `unique_fields` updates that one.

    The database chooses the id, and the value of each field that has a `db_default` but no `default`.
    """

    def __init__(self, model: type[M], unique_fields: Sequence[str] = (), update_fields: Sequence[str] = ()) -> None:
        self._model, self._unique_fields, self._update_fields = model, unique_fields, update_fields

    def __call__(self, rows: Sequence[M]) -> None:
        """The rows do not learn their ids."""
        for first in range(0, len(rows), _ROWS_PER_INSERT):
            batch = rows[first : first + _ROWS_PER_INSERT]
            with connection.cursor() as cursor:
                cursor.execute(self._sql(len(batch)), self._values(batch))

    def one(self, row: M) -> M:
        """The row learns its id. What else the database chose is loaded if it is asked for."""
        with connection.cursor() as cursor:
            cursor.execute(f"{self._sql(1)} RETURNING id", self._values([row]))
            ((row.pk,),) = cursor.fetchall()
        for field in self._left_to_database:
            delattr(row, field.attname)
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
        return row

    @cached_property
    def _stored_fields(self) -> list[Any]:
        """Not in `__init__`, which may run before all models are loaded."""
        return [field for field in self._model._meta.get_fields() if field.concrete and not field.many_to_many]

    @cached_property
    def _left_to_database(self) -> list[Any]:
        return list(filter(_has_only_db_default, self._stored_fields))

    @cached_property
    def _fields(self) -> list[Any]:
        return [field for field in self._stored_fields if field.name != "id" and field not in self._left_to_database]

    @cached_property
    def _template(self) -> str:
        """The statement, with `{}` for its rows."""
        columns = {field.name: f'"{field.db_column or field.attname}"' for field in self._stored_fields}
        written = ", ".join(columns[field.name] for field in self._fields)
        sql = f'INSERT INTO "{self._model._meta.db_table}" ({written}) VALUES {{}}'
        if self._unique_fields:
            unique = ", ".join(columns[name] for name in self._unique_fields)
            changes = ", ".join(f"{columns[name]} = excluded.{columns[name]}" for name in self._update_fields)
            sql += f" ON CONFLICT ({unique}) DO UPDATE SET {changes}"
        return sql

    def _sql(self, count: int) -> str:
        marks = f"({', '.join(['%s'] * len(self._fields))})"
        return self._template.format(", ".join([marks] * count))

    def _values(self, rows: Sequence[M]) -> list[Any]:
        database = connections[DEFAULT_DB_ALIAS]  # `connection` would look it up for each value
        values = []
        for row in rows:
            for field in self._fields:
                value = getattr(row, field.attname)
                if type(value) is not _AS_THEY_ARE.get(type(field)):
                    value = field.get_db_prep_save(field.pre_save(row, True), database)
                values.append(value)
        return values


def _has_only_db_default(field: models.Field) -> bool:
    *_, options = field.deconstruct()
    return "db_default" in options and "default" not in options
