import uuid
from datetime import timedelta

from django.utils import timezone

from chatproject.core.inserts import Insert
from conversations.models import ToolRun, Turn
from tests.core.test_prepared import state, turns  # noqa: F401


def test_an_inserted_row_is_as_the_orm_stores_it(owner):
    fields = {"user": owner, "llm": "50% '你好'", "owner": uuid.uuid4(), "request_key": "key"}
    fields["created_at"] = fields["started_at"] = timezone.now()
    ours, orms = Insert(Turn).one(Turn(**fields)), Turn.objects.create(**fields)
    assert orms.heartbeat_at - ours.heartbeat_at < timedelta(seconds=5)
    apart = {"id": None, "heartbeat_at": None}
    assert state(ours) | apart == state(orms) | apart
    assert state(Turn.objects.get(pk=ours.pk)) | apart == state(Turn.objects.get(pk=orms.pk)) | apart


def test_many_rows_are_inserted_or_update_those_that_they_repeat(turns):  # noqa: F811
    write = Insert(ToolRun, unique_fields=["turn", "call_id"], update_fields=["outcome"])
    write([])
    write([ToolRun(turn=turns[0], call_id="0", name="first")])
    write([ToolRun(turn=turns[0], call_id=str(number), name="later", outcome="ok") for number in range(600)])
    assert ToolRun.objects.filter(outcome="ok").count() == ToolRun.objects.count() == 600
    assert ToolRun.objects.get(call_id="0").name == "first"
