"""Reads a sum as people and small models write it. Nothing here runs the text as code."""

import decimal
import re
from collections import deque
from fractions import Fraction

from agents.demo_tools.arithmetic import MAX_DIGITS, Arithmetic

MAX_CHARS = 1000
MAX_DEPTH = 50  # well inside Python's recursion limit

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_SYMBOLS = _FULL_WIDTH | str.maketrans("×·⋅÷−–[]", "***/--()")
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_SPELLINGS = [
    (r"\*\*", "^"),
    (r"(?<!\b0)(?<![a-z])x(?=\s*[\d(])", "*"),  # 17 x 23, but not 2x + 3 or 0x10
    (r"\bmath\.|[$€£¥]|[\s=?]+$", ""),
    (r"π", " pi "),
]
# A separator groups thousands only before exactly three digits, so 1,5 is refused rather than guessed at.
_NUMBER = r"(?:(?:[1-9]\d{0,2}(?:[,_' ]\d{3})+(?!\d)|\d+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
_TOKEN = re.compile(rf"{_NUMBER}|[a-z][a-z\d]*|\S")
_HELP = "Use numbers such as 1234.5, + - * / ^ % ! ( ), pi, e, sqrt, abs, round, exp, ln and log10."


def calculate(expression: str) -> str:
    """The expression with its result, such as `17 * 23 = 391`. Raises ValueError with the cause."""
    if len(expression) > MAX_CHARS:
        raise ValueError(f"The expression is longer than {MAX_CHARS} characters.")
    arithmetic = Arithmetic()
    try:
        value = Parser(_tokens(expression), arithmetic).read()
    except ZeroDivisionError:
        raise ValueError("Division by zero is undefined.") from None
    except (decimal.Overflow, decimal.Underflow):
        raise ValueError(f"A number in this calculation has more than {MAX_DIGITS} digits.") from None
    except decimal.InvalidOperation:
        raise ValueError("The result is not a real number.") from None
    return f"{expression.strip().rstrip('=? ')} {arithmetic.show(value)}"


def _tokens(expression: str) -> list[str]:
    text = " ".join(expression.translate(_SYMBOLS).lower().split())
    text = re.sub("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda raised: f"^({raised[0].translate(_SUPERSCRIPTS)})", text)
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text)
    return _TOKEN.findall(text)


class Parser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, tokens: list[str], arithmetic: Arithmetic) -> None:
        self.tokens = deque([*tokens, ""])  # the empty token marks the end
        self.arithmetic = arithmetic
        self.depth = 0

    def read(self) -> Fraction:
        value = self.sum()
        self.expect("")
        return value

    def sum(self) -> Fraction:
        value = self.product()
        while sign := self.take("+", "-"):
            remaining = list(self.tokens)
            term = self.product()
            if remaining[: len(remaining) - len(self.tokens)][1:] == ["%"]:
                raise ValueError("Say what the percentage is of, as in 200 + 15% of 200.")
            value = self.arithmetic.bounded(value + term if sign == "+" else value - term)
        return value

    def product(self) -> Fraction:
        value, operator = self.signed(), ""
        while True:
            # 2(3 + 4) is a product, but people disagree about 6/2(1 + 2).
            implied = operator in ("", "*") and self.tokens[0] in ("(", "pi", "sqrt", "√")
            operator = "*" if implied else self.take("*", "of", "/", "%", "mod")
            if operator in ("*", "of"):
                value *= self.signed()
            elif operator == "/":
                value /= self.signed()
            elif operator:
                value = self.arithmetic.remainder(value, self.signed())
            else:
                return value
            value = self.arithmetic.bounded(value)

    def signed(self) -> Fraction:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ValueError(f"The expression is nested more than {MAX_DEPTH} deep.")
        match self.take("+", "-", "√"):
            case "+":
                value = self.signed()
            case "-":
                value = -self.signed()
            case "√":
                value = self.arithmetic.functions["sqrt", 1](self.signed())
            case _:
                value = self.power()
        self.depth -= 1
        return value

    def power(self) -> Fraction:
        value = self.operand()
        if self.take("!"):
            value = self.arithmetic.factorial(value)
        # Before another operand, % is a remainder.
        if self.tokens[0] == "%" and self.tokens[1] in ("", "of", "*", "/", "+", "-", ")"):
            self.tokens.popleft()
            value /= 100
        return self.arithmetic.power(value, self.signed()) if self.take("^") else value

    def operand(self) -> Fraction:
        token = self.tokens[0]
        if self.take("("):
            value = self.sum()
            self.expect(")")
            return value
        if token in ("pi", "e") or re.fullmatch(_NUMBER, token):
            return self.arithmetic.number(re.sub("[,_' ]", "", self.tokens.popleft()))
        if any(token == name for name, _ in self.arithmetic.functions):
            return self.call(self.tokens.popleft())
        raise self.unexpected()

    def call(self, name: str) -> Fraction:
        self.expect("(")
        arguments = [self.sum()]
        while self.take(","):
            arguments.append(self.sum())
        self.expect(")")
        if function := self.arithmetic.functions.get((name, len(arguments))):
            return function(*arguments)
        raise ValueError(f"Wrong number of arguments for {name}. Put a space after a comma that separates two.")

    def take(self, *wanted: str) -> str:
        return self.tokens.popleft() if self.tokens[0] in wanted else ""

    def expect(self, token: str) -> None:
        if self.tokens[0] != token:
            raise self.unexpected()
        self.tokens.popleft()

    def unexpected(self) -> ValueError:
        token = self.tokens[0]
        return ValueError(f"Unexpected {token[:30]!r}. {_HELP}" if token else f"The expression is incomplete. {_HELP}")
