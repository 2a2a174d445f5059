"""Queries whose SQL is built once.

Django takes several times longer to build a query than a database takes to run it, and every turn makes the same
few. These classes decorate a function that builds one. It is called once, with a stand-in for each positional
argument, so it cannot branch on those. Pass a set for an `__in` lookup. Keyword arguments reach the function as they
are, and each combination of them gets its own SQL.

This goes below Django's public API. tests/core/test_prepared.py compares the results with the ORM's own.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from itertools import starmap
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connection, models
from django.db.models.query import get_related_populators
from django.db.models.sql import DeleteQuery, Query, UpdateQuery

T = TypeVar("T")

# The types that a database driver does not take as they are.
_FIELDS: dict[type, models.Field] = {
    UUID: models.UUIDField(),
    datetime: models.DateTimeField(),
    list: models.JSONField(),
}


class Select(Generic[T]):
    """The function returns a queryset of models, with related rows and annotations, or of `values_list` tuples."""

    def __init__(self, build: Callable[..., models.QuerySet[Any, T]]) -> None:
        self._statement = _once(lambda *stand_ins, **shape: _Statement(build(*stand_ins, **shape).query))

    def all(self, *values: Any, **shape: Any) -> list[T]:
        return self._statement(values, **shape).fetch(values)

    def one(self, *values: Any, **shape: Any) -> T | None:
        """For a query that finds at most one row."""
        return next(iter(self.all(*values, **shape)), None)


class Update:
    """The function returns a queryset, and what `update` would be given."""

    def __init__(self, build: Callable[..., tuple[models.QuerySet, dict[str, Any]]]) -> None:
        def prepare(*stand_ins: Any) -> _Statement:
            rows, changes = build(*stand_ins)
            query: Any = rows.query.chain(UpdateQuery)
            query.add_update_values(changes)
            return _Statement(query)

        self._statement = _once(prepare)

    def __call__(self, *values: Any) -> None:
        self._statement(values).execute(values)


class Delete:
    """The function returns a queryset. Nothing cascades, and no signal is sent."""

    def __init__(self, build: Callable[..., models.QuerySet]) -> None:
        self._statement = _once(lambda *stand_ins: _Statement(build(*stand_ins).query.chain(DeleteQuery)))

    def __call__(self, *values: Any) -> None:
        self._statement(values).execute(values)


def _once(prepare: Callable[..., "_Statement"]) -> Callable[..., "_Statement"]:
    @cache
    def for_widths(*widths: int, **shape: Any) -> _Statement:
        return prepare(*starmap(_StandIn, enumerate(widths)), **shape)

    return lambda values, **shape: for_widths(*map(_width, values), **shape)


def _width(value: Any) -> int:
    """A set is filled up with nulls to a power of two, so that a few statements serve sets of any size."""
    return 2 ** (len(value) - 1).bit_length() if type(value) is set else 1


class _StandIn(models.Expression):
    def __init__(self, index: int, width: int) -> None:
        super().__init__(models.Field())
        self.index, self.width = index, width

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return ", ".join(["%s"] * self.width), [self]

    def parameters(self, values: Sequence[Any]) -> list[Any]:
        value = values[self.index]
        if type(value) is set:
            return [*map(_for_driver, value), *[None] * (self.width - len(value))]
        return [_for_driver(value)]


def _for_driver(value: Any) -> Any:
    if field := _FIELDS.get(type(value)):
        return field.get_db_prep_value(value, connection)
    # An id from a URL can be larger than SQLite takes. Like null, it equals nothing.
    return None if type(value) is int and value.bit_length() > 63 else value


class _Statement:
    def __init__(self, query: Query) -> None:
        self._compiler: Any = query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._parameters = self._compiler.as_sql()
        self._convert: Callable[[Any], list[Any]] | None = None

    def execute(self, values: Sequence[Any]) -> None:
        with connection.cursor() as cursor:
            cursor.execute(self._sql, self._filled(values))

    def fetch(self, values: Sequence[Any]) -> list[Any]:
        self._convert = self._convert or _row_converter(self._compiler)
        with connection.cursor() as cursor:
            cursor.execute(self._sql, self._filled(values))
            return self._convert(cursor.fetchall())

    def _filled(self, values: Sequence[Any]) -> list[Any]:
        filled = []
        for each in self._parameters:
            filled += each.parameters(values) if type(each) is _StandIn else [each]
        return filled


def _row_converter(compiler: Any) -> Callable[[Any], list[Any]]:
    """What Django's ModelIterable and ValuesListIterable do with a cursor's rows."""
    columns = [selected[0] for selected in compiler.select]
    converters = compiler.get_converters(columns)
    if not compiler.query.default_cols:
        return lambda rows: list(map(tuple, compiler.apply_converters(rows, converters)))
    names = [columns[index].target.attname for index in compiler.klass_info["select_fields"]]
    populators = get_related_populators(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)  # type: ignore[call-arg]

    def instance(row: list[Any]) -> models.Model:
        made = compiler.query.model.from_db(DEFAULT_DB_ALIAS, names, row[: len(names)])
        for populator in populators:
            populator.populate(row, made)
        for name, index in compiler.annotation_col_map.items():
            setattr(made, name, row[index])
        return made

    return lambda rows: list(map(instance, compiler.apply_converters(rows, converters)))
