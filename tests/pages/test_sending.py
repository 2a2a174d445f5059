from django.urls import reverse

from conversations.models import Attachment, Message, Session, Source, Turn
from tests.support.provider import says


def test_a_chat_comes_to_exist_with_its_first_message(visitor, agent, provider):
    provider.will(says("Hi"))
    assert "Message Helper" in visitor.get("/").text
    assert not Session.objects.exists()
    response = visitor.post("/chats/new", data={"agent": "helper", "content": "One\r\nTwo"})
    assert response.headers["Location"] == f"/chats/{Session.objects.get().pk}/"
    assert Message.objects.get(role="user").content == "One\nTwo"
    assert Turn.objects.get().source == Source.PAGE


def test_a_refused_first_message_leaves_no_chat_or_file_and_is_given_back(visitor, agent, settings):
    settings.MAX_MESSAGE_CHARS = 5
    form, files = {"agent": "helper", "content": "Too <long>"}, {"files": ("notes.txt", b"milk")}
    response = visitor.post("/chats/new", data=form, files=files)
    assert response.status_code == 413
    assert "the limit is 5" in response.text and "Too &lt;long&gt;</textarea>" in response.text
    assert not Session.objects.exists() and not Attachment.objects.exists()


def test_a_form_sent_after_the_login_expired_is_given_back(visit, url):
    response = visit(None).post(f"{url}send", data={"content": "Dear diary"})
    assert response.status_code == 401
    assert "Dear diary</textarea>" in response.text and f"/login?next={url}" in response.text


def test_an_attachment_that_is_not_there_is_refused(visitor, url):
    response = visitor.post(f"{url}send", data={"content": "Hi", "attachments": "nonsense"})
    assert response.status_code == 400 and "Attach it again" in response.text


def test_the_starter_model_is_called_small_and_only_staff_get_the_link(visitor, owner, agent, llm):
    assert "starter model" not in visitor.get("/").text
    llm.provider = "local"
    llm.save()
    page = visitor.get("/").text
    assert "small starter model" in page and "/admin/" not in page
    owner.is_staff = owner.is_superuser = True
    owner.save()
    assert reverse("admin:agents_agent_move") in visitor.get("/").text
