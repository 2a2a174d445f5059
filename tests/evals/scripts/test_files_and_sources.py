import pytest

from conversations.models import Attachment
from tests.evals.scripts.conftest import chat_command, expecting
from tests.files.conftest import stored_files  # noqa: F401
from tests.sources.conftest import handbook  # noqa: F401
from tests.sources.steps import searches
from tests.support.provider import says


def attaching(*names):
    return f"agent: helper\nturns:\n  - say: Hi\n    attach: [{', '.join(names)}]\n"


def test_a_file_beside_the_script_is_uploaded_and_not_taken_for_a_script(transactional_db, agent, provider, tmp_path):
    (tmp_path / "checks" / "data").mkdir(parents=True)
    (tmp_path / "checks" / "data" / "order.json").write_bytes('{"port": "Brest"}'.encode("utf-16"))
    (tmp_path / "checks" / "order.yaml").write_text(attaching("data/order.json"))
    provider.will(says("ok"))
    assert chat_command("--script", tmp_path / "checks")[0] == 0
    assert '<attachment name="order.json">\n{"port": "Brest"}' in provider.requests[0]["messages"][-1]["content"]
    assert not Attachment.objects.exists()


def test_a_file_that_cannot_be_sent_is_named_before_anything_runs(run, provider, tmp_path):
    (tmp_path / "empty.txt").touch()
    status, said = run(attaching("gone.txt", "empty.txt", "."))
    assert (status, provider.requests) == (2, [])
    assert ("attach[0]: There is no file" in said, "“empty.txt” is empty" in said, "attach[2]" in said) == (True,) * 3


def test_a_file_that_an_upload_would_refuse_fails_the_turn_and_leaves_nothing(run, provider, tmp_path):
    (tmp_path / "good.txt").write_text("Fine")
    (tmp_path / "bad.pdf").write_bytes(b"%PDF-1.7\n\x00\x01")
    status, said = run(attaching("good.txt", "bad.pdf"))
    assert (status, "“bad.pdf”" in said, provider.requests, Attachment.objects.exists()) == (1, True, [], False)


@pytest.mark.usefixtures("handbook")
def test_a_source_can_be_expected_as_found_or_as_cited(run, provider):
    provider.will(searches("parental leave"), searches("laptops"), says("Three years [2]."))
    said = run(expecting("{sources: [leave.md, hr/leave.md, eave.md, travel.md], cites: [it.md, leave.md]}"))[1]
    assert [line.split("the source ")[1] for line in said.splitlines() if "expected:" in line] == [
        "“eave.md” to be found",
        "“travel.md” to be found",
        "“leave.md” to be cited",
    ]
    assert "found: it.md, hr/leave.md; cited: it.md" in said


def test_too_many_files_are_found_before_anything_runs(run):
    status, said = run(f"agent: helper\nturns:\n  - say: Hi\n    attach: {['a.txt'] * 21}\n")
    assert (status, "turns[0].attach: A message can have at most 20 attachments" in said) == (2, True)
