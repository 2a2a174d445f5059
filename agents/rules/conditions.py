"""A rule's condition: a part of CEL, the Common Expression Language, judged more strictly than CEL judges.

In CEL, `"9000" == 9000` is false, and `&&` and `exists` can swallow an error. A tool may read that text as a number,
so here values of different kinds do not compare, and the first thing that goes wrong ends the judging.

This module is slow to import. It subclasses cel-python's evaluator: see "Upgrade a library" in docs/architecture.md.
"""

import math
import operator
import re
import time
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

from celpy import celtypes as cel
from celpy.celparser import CELParseError, CELParser
from celpy.evaluation import Activation, CELEvalError, Evaluator, base_functions
from django.utils.translation import gettext as _
from lark import Tree

MAX_CPU_SECONDS = 0.5  # enough to go through a list of a thousand items
_LOOPS = ("all", "exists", "map")
_UNSUPPORTED = ("member_object", "dot_ident", "dot_ident_arg", "map_lit")
_NUMERAL = re.compile(r"[-+]?[\d.,]+")


class InvalidCondition(Exception):
    pass


class Unjudgeable(Exception):
    """Its text tells staff why."""


class _Missing(Unjudgeable):
    def __init__(self, name: object) -> None:
        super().__init__(_("“%s” is missing.") % name)


class Condition:
    def __init__(self, text: str) -> None:
        """Raises InvalidCondition."""
        try:
            self._tree = CELParser().parse(text)
        except CELParseError as error:
            raise InvalidCondition(_why_unreadable(text, error)) from None
        # To CEL, the rest of the line is a comment. Someone who meant to divide would get a looser rule.
        if text.count("//") > sum(token.count("//") for token in self._tree.scan_values(bool)):
            raise InvalidCondition(_("A condition cannot hold // outside quotes. To divide, write /."))
        for node in self._tree.iter_subtrees():
            _check_supported(node)
        self.names = frozenset(_names_in(self._tree))  # the variables that it reads
        self.words = frozenset(_keys_in(self._tree)) | self.names  # also the fields that it reads within them

    def holds_for(self, variables: dict[str, Any]) -> bool:
        """Raises Unjudgeable."""
        deadline = time.thread_time() + MAX_CPU_SECONDS
        try:
            values = {name: _as_cel(variables[name]) for name in self.names & variables.keys()}
            return _truth(_StrictEvaluator(self._tree, values, deadline).evaluate())
        except (ArithmeticError, RecursionError):
            raise Unjudgeable(_("A number is out of range, or a value is nested too deeply.")) from None


parsed = lru_cache(maxsize=256)(Condition)


def _why_unreadable(text: str, error: CELParseError) -> str:
    earlier_lines = text.split("\n")[: (error.line or 1) - 1]
    position = sum(len(line) + 1 for line in earlier_lines) + (error.column or len(text))
    found = text[position - 1 : position]
    if not found.isascii():  # a word processor's quotes and spaces look like the real ones
        found += f" (U+{ord(found):04X})"
    cause = _(
        "This cannot be read at character %(position)d, %(found)s. "
        'Write it like: amount > 500 && (currency == "EUR" || !approved)'
    )
    return cause % {"position": position, "found": found}


def _check_supported(node: Tree[Any]) -> None:
    if node.data in _UNSUPPORTED:
        raise InvalidCondition(_("A condition cannot hold braces, or a name that begins with a dot."))
    if node.data not in ("ident_arg", "member_dot_arg"):
        return
    is_method = node.data == "member_dot_arg"
    name, *rest = node.children[1:] if is_method else node.children
    given = rest[0].children if rest else []
    if is_method and name in _LOOPS:
        if len(given) != 2 or len(list(given[0].find_data("ident"))) != 1:
            raise InvalidCondition(_("Write it like: items.%s(item, item.price > 100)") % name)
    elif name not in _FUNCTIONS and not (name == "has" and not is_method and len(given) == 1):
        known = ", ".join(sorted([*_FUNCTIONS, *_LOOPS, "has"]))
        raise InvalidCondition(
            _("“%(name)s” cannot be used so. There are: %(known)s.") % {"name": name, "known": known}
        )


def _names_in(node: Tree[Any]) -> Iterator[str]:
    if node.data == "ident":
        yield str(node.children[0])
    elif node.data == "member_dot_arg" and node.children[1] in _LOOPS:
        variable, body = node.children[2].children
        yield from _names_in(node.children[0])
        yield from set(_names_in(body)) - set(_names_in(variable))
    else:
        for child in node.children:
            if isinstance(child, Tree):
                yield from _names_in(child)


def _keys_in(tree: Tree[Any]) -> Iterator[str]:
    for node in tree.iter_subtrees():
        if node.data == "member_dot":
            yield str(node.children[1])
        elif node.data == "member_index" or (node.data == "relation" and node.children[0].data == "relation_in"):
            key = node.children[1] if node.data == "member_index" else node.children[0]
            yield from (str(each.children[0]).strip("'\"") for each in key.find_data("literal"))


class _StrictEvaluator(Evaluator):
    def __init__(self, tree: Tree[Any], values: dict[str, Any], deadline: float) -> None:
        super().__init__(tree, _ACTIVATION)
        self._values, self._deadline = values, deadline

    def sub_evaluator(self, ast: Tree[Any]) -> "_StrictEvaluator":
        return _StrictEvaluator(ast, self._values, self._deadline)

    def set_activation(self, values: Any) -> "_StrictEvaluator":
        self._values = self._values | values
        return self

    def visit(self, tree: Tree[Any]) -> Any:
        if time.thread_time() > self._deadline:
            raise Unjudgeable(_("Judging it takes too long."))
        while tree.data in _PASS_THROUGH and len(tree.children) == 1:  # nine levels around each value
            tree = tree.children[0]
        value = super().visit(tree)
        if isinstance(value, CELEvalError):
            raise Unjudgeable(_("A value is not of the kind that the condition needs."))
        return value

    def visit_children(self, tree: Tree[Any]) -> list[Any]:
        return [self.visit(child) if isinstance(child, Tree) else child for child in tree.children]

    def ident_value(self, name: str, root_scope: bool = False) -> Any:
        if name not in self._values:
            raise _Missing(name)
        return self._values[name]

    def expr(self, tree: Tree[Any]) -> Any:
        test, if_true, if_false = tree.children
        return self.visit(if_true if _truth(self.visit(test)) else if_false)

    def conditionaland(self, tree: Tree[Any]) -> cel.BoolType:
        return cel.BoolType(all(_truth(self.visit(side)) for side in tree.children))

    def conditionalor(self, tree: Tree[Any]) -> cel.BoolType:
        return cel.BoolType(any(_truth(self.visit(side)) for side in tree.children))

    def member_dot(self, tree: Tree[Any]) -> Any:
        return _item(self.visit(tree.children[0]), str(tree.children[1]))

    def member_dot_arg(self, tree: Tree[Any]) -> Any:
        method = tree.children[1]
        if method not in _LOOPS:
            return super().member_dot_arg(tree)
        results = map(self.build_macro_eval(tree), _of_kind("list", self.visit(tree.children[0])))
        if method == "map":
            return cel.ListType(results)
        combine = all if method == "all" else any
        return cel.BoolType(combine(map(_truth, results)))

    def macro_has_eval(self, exprlist: Tree[Any]) -> cel.BoolType:
        try:
            self.visit_children(exprlist)
        except _Missing:
            return cel.BoolType(False)
        return cel.BoolType(True)


_PASS_THROUGH = {"expr", "conditionalor", "conditionaland", "relation", "addition", "multiplication", "unary", "member"}
_NULL_ARGUMENT = object()  # None is the condition's own `null`
# A truth value is an int too, so it comes first.
_KINDS: dict[str, Any] = {"bool": cel.BoolType, "number": int | float, "string": str, "list": list, "map": dict}


def _as_cel(value: Any) -> Any:
    match value:
        case bool():
            return cel.BoolType(value)
        case int() | float():
            return _number(value)
        case str():
            return cel.StringType(value)
        case list():
            return cel.ListType(map(_as_cel, value))
        case dict():
            return {name: _as_cel(item) for name, item in value.items()}
    return _NULL_ARGUMENT


def _number(value: float) -> Any:
    # Past this, a tool may round a whole number or let it wrap around. NaN fails the test too.
    if not abs(value) < 2**63:
        raise OverflowError
    return cel.IntType(value) if isinstance(value, int) else cel.DoubleType(value)


def _kind(value: Any) -> str:
    return next((name for name, kind in _KINDS.items() if isinstance(value, kind)), "null")


def _of_kind(kind: str, value: Any) -> Any:
    """As a plain Python value, for which 1 and 1.0 are equal. cel-python's own types refuse to compare those."""
    if _kind(value) != kind:
        cause = _("It found a value of type %(found)s where it needs %(needed)s.")
        raise Unjudgeable(cause % {"found": _kind(value), "needed": kind})
    for plain in (int, float, str):
        if isinstance(value, plain):
            return plain(value)
    return value


def _truth(value: Any) -> bool:
    return bool(_of_kind("bool", value))


def _equal(left: Any, right: Any) -> bool:
    """Anything can be tested for null. A null argument equals nothing else, nor differs: a tool may fill it in."""
    if left is None or right is None:
        return _kind(left) == _kind(right)
    kind = _kind(right)
    if kind in ("list", "map", "null"):
        raise Unjudgeable(_("A value of type %s cannot be compared.") % kind)
    return _of_kind(kind, left) == _of_kind(kind, right)


def _is_in(item: Any, container: Any) -> cel.BoolType:
    if isinstance(container, dict):
        return cel.BoolType(_of_kind("string", item) in container)
    return cel.BoolType(any(_equal(item, each) for each in _of_kind("list", container)))


def _item(container: Any, key: Any) -> Any:
    if isinstance(container, list):
        return container[_of_kind("number", key)]
    name = _of_kind("string", key)
    if name not in _of_kind("map", container):
        raise _Missing(name)
    return container[name]


def _ordered(compare: Callable[[Any, Any], bool], left: Any, right: Any) -> cel.BoolType:
    if any(isinstance(side, str) and _NUMERAL.fullmatch(side) for side in (left, right)):
        raise Unjudgeable(_("A number is given as text. Compare it like: double(amount) > 500"))  # "1000" < "500"
    kind = "string" if isinstance(right, str) else "number"
    return cel.BoolType(compare(_of_kind(kind, left), _of_kind(kind, right)))


def _computed(compute: Callable[..., float], *values: Any) -> Any:
    return _number(compute(*(_of_kind("number", value) for value in values)))


def _on_text(test: Callable[..., Any], text: Any, other: Any) -> cel.BoolType:
    result = test(_of_kind("string", text), _of_kind("string", other))
    if isinstance(result, CELEvalError):
        raise Unjudgeable(_("The regular expression is not valid."))
    return cel.BoolType(result)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": partial(_on_text, operator.contains),
    "startsWith": partial(_on_text, str.startswith),
    "endsWith": partial(_on_text, str.endswith),
    "matches": partial(_on_text, base_functions["matches"]),  # RE2, whose time is linear
    "lowerAscii": lambda text: cel.StringType(_of_kind("string", text).encode().lower().decode()),
    "size": lambda value: cel.IntType(len(value)),
    "sum": lambda items: _computed(lambda *numbers: math.fsum(numbers), *_of_kind("list", items)),
    "double": lambda value: _number(float(value) if isinstance(value, str) else _of_kind("number", value)),
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "_==_": lambda left, right: cel.BoolType(_equal(left, right)),
    "_!=_": lambda left, right: cel.BoolType(not _equal(left, right)),
    "_<_": partial(_ordered, operator.lt),
    "_<=_": partial(_ordered, operator.le),
    "_>_": partial(_ordered, operator.gt),
    "_>=_": partial(_ordered, operator.ge),
    "_+_": partial(_computed, operator.add),
    "_-_": partial(_computed, operator.sub),
    "_*_": partial(_computed, operator.mul),
    "_/_": partial(_computed, operator.truediv),  # CEL would round 550 / 100 down to 5
    "_%_": partial(_computed, operator.mod),
    "-_": partial(_computed, operator.neg),
    "_in_": _is_in,
    "_[_]": _item,
}
_ACTIVATION = Activation(functions=_FUNCTIONS | _OPERATORS)
