import io
import json
from collections import namedtuple
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
from django import forms
from django.core.files.base import ContentFile
from django.http import QueryDict
from django.utils.translation import gettext_lazy
from PIL import Image
from pydantic import BaseModel

from agents.tools import File, ToolError, tool
from agents.tools.python.calls import UnreadableResultError
from agents.tools.python.testing import call_tool
from chatproject.accounts.models import User


@dataclass
class Line:
    price: Decimal
    day: date


class Order(BaseModel):
    lines: list[Line]


class Request(forms.Form):
    days = forms.IntegerField()


def returning(value):
    return call_tool(tool(name="give")(lambda: value), User(pk=1))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('Zoë said "hi"', 'Zoë said "hi"'),
        ("a\0b\ud800", "a\ufffdb\ufffd"),
        (None, "The tool returned nothing."),
        (0, "0"),
        (False, "false"),
        ([], "[]"),
        (Decimal("1.10"), "1.10"),
        ({date(2027, 3, 1): gettext_lazy("假")}, '{"2027-03-01": "假"}'),
        (Order(lines=[Line(Decimal("0.10"), date(2027, 3, 1))]), '{"lines": [{"price": "0.10", "day": "2027-03-01"}]}'),
        ({"a": 1}.keys(), '["a"]'),
        ([namedtuple("Row", "taken left")(20, 5)], '[{"taken": 20, "left": 5}]'),
        (Request({}).errors, '{"days": ["This field is required."]}'),
        (QueryDict("a=1&a=2"), '{"a": ["1", "2"]}'),
    ],
)
def test_text_and_data(value, text):
    assert (returning(value).text, returning(value).outcome) == (text, "ok")


def test_a_querysets_values_are_data_and_other_objects_are_refused(owner):
    assert json.loads(returning({"all": User.objects.values("username")}).text) == {"all": [{"username": "owner"}]}
    for value in owner, User.objects.all(), object(), io.BytesIO(b"a"), ContentFile(b"a"):
        with pytest.raises(UnreadableResultError):
            returning(value)


def test_files_and_images():
    Image.new("RGB", (4, 4)).save(png := io.BytesIO(), "PNG")
    result = returning(["Here.", File("../out/报告.csv", "a,é"), png.getvalue(), {"also": File("b.bin", b"\1")}])
    assert [(file.name, file.media_type, file.data) for file in result.files] == [
        ("报告.csv", "text/csv", "a,é".encode()),
        ("image-2.png", "image/png", png.getvalue()),
        ("b.bin", "application/octet-stream", b"\1"),
    ]
    assert result.text.startswith("Here.\n[The file 报告.csv") and '{"also": "b.bin"}' in result.text


def test_a_pillow_image_is_a_png():
    (file,) = returning(["A chart.", Image.new("RGB", (4, 2), "red")]).files
    assert (file.name, Image.open(io.BytesIO(file.data)).getpixel((3, 1))) == ("image-1.png", (255, 0, 0))


def test_a_generator_can_raise_a_tool_error():
    def rows():
        yield 1
        raise ToolError("No more.")

    result = returning(rows())
    assert (result.text, result.outcome) == ("No more.", "error")


def test_the_limits_of_any_tool_apply(monkeypatch):
    assert len(returning([File("a.txt", "a")] * 11).files) == 10
    monkeypatch.setattr("agents.tools.results.MAX_RESULT_CHARS", 100_000)
    assert "too many to keep" in returning("word " * 30_000).text
