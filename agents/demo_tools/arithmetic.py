"""Arithmetic on fractions of bounded size: exact where it can be, and rounded where it cannot."""

import decimal
import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

MAX_DIGITS = 1000  # any operation on numbers of this size is instant
_MAX_BITS = int(MAX_DIGITS * math.log2(10))
_SHOWN = decimal.Context(prec=12)
_CONSTANTS = {
    "pi": Fraction("3.14159265358979323846264338327950288419716939937510"),
    "e": Fraction("2.71828182845904523536028747135266249775724709369996"),
}


class Arithmetic:
    """The operations of one calculation. It remembers whether any of them had to round."""

    def __init__(self) -> None:
        traps = [decimal.Overflow, decimal.Underflow, decimal.InvalidOperation, decimal.DivisionByZero]
        self._context = context = decimal.Context(prec=MAX_DIGITS // 10, Emax=MAX_DIGITS, Emin=-MAX_DIGITS, traps=traps)
        self.functions: dict[tuple[str, int], Callable[..., Fraction]] = {
            ("abs", 1): abs,
            ("exp", 1): lambda value: self._in_decimals(context.exp, value),
            ("factorial", 1): self.factorial,
            ("ln", 1): lambda value: self._in_decimals(context.ln, value),
            ("log10", 1): lambda value: self._in_decimals(context.log10, value),
            ("pow", 2): self.power,
            ("round", 1): self.round,
            ("round", 2): self.round,
            ("sqrt", 1): lambda value: self._in_decimals(context.sqrt, value),
        }

    def number(self, text: str) -> Fraction:
        if text in _CONSTANTS:
            self._context.flags[decimal.Inexact] = True
            return _CONSTANTS[text]
        digits, _, exponent = text.partition("e")
        return self.bounded(Fraction(digits) * self.power(Fraction(10), Fraction(exponent or 0)))

    def bounded(self, value: Fraction) -> Fraction:
        return value if _bits(value) <= _MAX_BITS else self._in_decimals(self._context.plus, value)

    def power(self, base: Fraction, exponent: Fraction) -> Fraction:
        if exponent.denominator == 1 and (_bits(base) - 1) * abs(exponent) <= _MAX_BITS:
            return self.bounded(base**exponent.numerator)
        if base < 0 and exponent.denominator % 2:  # an odd root of a negative number is real
            return self.power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
        return self._in_decimals(self._context.power, base, exponent)

    def factorial(self, value: Fraction) -> Fraction:
        if value < 0 or value.denominator != 1:
            raise ValueError("A factorial needs a whole number of 0 or more.")
        if value > MAX_DIGITS:
            raise decimal.Overflow
        return self.bounded(Fraction(math.factorial(value.numerator)))

    def round(self, value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
        """Halves go away from zero, as at school."""
        if places.denominator != 1:
            raise ValueError("round needs a whole number of places.")
        scale = self.power(Fraction(10), places)
        return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)

    def remainder(self, value: Fraction, divisor: Fraction) -> Fraction:
        if self._has_rounded:
            raise ValueError("A remainder needs exact numbers, and one of these is too large or not exact.")
        return value % divisor

    def show(self, value: Fraction) -> str:
        """`= 0.25` for an exact result, else `≈ 0.333333333333`."""
        whole = decimal.Context(prec=MAX_DIGITS + 1)
        written = whole.divide(value.numerator, value.denominator)
        if not (self._has_rounded or whole.flags[decimal.Inexact]):
            return f"= {written:f}"
        shown = written.normalize(_SHOWN)
        return f"≈ {shown:f}" if abs(shown.adjusted()) < _SHOWN.prec else f"≈ {shown:e}"

    @property
    def _has_rounded(self) -> bool:
        return self._context.flags[decimal.Inexact]

    def _in_decimals(self, operation: Callable[..., Decimal], *values: Fraction) -> Fraction:
        result = operation(*(self._context.divide(value.numerator, value.denominator) for value in values))
        if not result.is_finite():
            raise decimal.InvalidOperation
        return Fraction(result)


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())
