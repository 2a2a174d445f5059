from django.urls import reverse

from conversations.api.auth import USER_HEADER, user_key
from conversations.models import Attachment, Feedback, Message, Session
from conversations.pages.urls import chat_routes, message_routes
from tests.support.stored_chats import stored_chat

ANY_FORM = {"content": "mine", "title": "mine", "rating": "up", "approve": "x", "question": "x", "pin": ""}


def message_paths(session, messages):
    return [reverse(route.name, args=[session.pk, each.pk]) for route in message_routes for each in messages]


def every_path(session):
    routes = [route for route in chat_routes if hasattr(route, "name")]
    paths = [reverse(route.name, args=[session.pk, *(1 for _ in route.pattern.converters)]) for route in routes]
    return paths + message_paths(session, session.messages.all())


def statuses(visitor, path):
    return {visitor.get(path).status_code, visitor.post(path, data=ANY_FORM).status_code} - {405}


def test_every_route_is_closed_to_a_stranger_even_a_superuser(visit, owner, stranger, agent):
    session = stored_chat(owner, agent, title="Private")
    stranger.is_staff = stranger.is_superuser = True
    stranger.save()
    other, own = visit(stranger), stored_chat(stranger, agent)
    for path in every_path(session) + message_paths(own, session.messages.all()):
        assert statuses(other, path) == {404}, path
    assert statuses(other, f"/chats/{session.pk}/answer") == {404}
    for path in ("/", "/chats/", "/chats/?q=Priv"):
        assert "Private" not in other.get(path).text
    assert Session.objects.filter(pk=session.pk, title="Private", is_pinned=False).exists()
    assert (Message.objects.count(), Feedback.objects.count()) == (4, 0)


def test_every_route_needs_a_login(visit, owner, agent):
    nobody = visit(None)
    for path in ["/", "/chats/", "/chats/new", "/approvals/", "/approvals/1", *every_path(stored_chat(owner, agent))]:
        assert statuses(nobody, path) in ({302}, {401}, {302, 401}), path
    assert nobody.get("/chats/").headers["Location"] == "/login?next=/chats/"


def test_a_form_without_its_csrf_token_changes_nothing_and_gives_the_text_back_only_to_our_own_page(visitor, agent):
    for site, is_given_back in [("same-origin", True), ("cross-site", False)]:
        form, headers = {"agent": "helper", "content": "Dear diary"}, {"X-CSRFToken": "", "Sec-Fetch-Site": site}
        response = visitor.post("/chats/new", data=form, headers=headers)
        assert (response.status_code, "Dear diary" in response.text) == (403, is_given_back)
        assert "That form has expired" in response.text
    assert not Session.objects.exists()


def test_a_tab_from_before_somebody_else_logged_in_does_not_act_as_them(visit, owner, stranger, agent):
    form, headers = {"agent": "helper", "content": "Hi"}, {USER_HEADER: user_key(owner)}
    assert visit(stranger).post("/chats/new", data=form, headers=headers).status_code == 401
    upload = {"data": {"agent": "helper"}, "files": {"file": ("notes.txt", b"milk")}}
    assert visit(stranger).post("/api/attachments", headers=headers, **upload).status_code == 401
    assert not Session.objects.exists() and not Attachment.objects.exists()


def test_a_chat_whose_agent_is_closed_can_be_read_but_not_written_in(visitor, owner, agent):
    session = stored_chat(owner, agent)
    agent.everyone = False
    agent.save()
    page = visitor.get(f"/chats/{session.pk}/")
    assert "Answer 1" in page.text and 'id="composer"' not in page.text
    assert "no-store" in page.headers["Cache-Control"]
    assert "No agent is open to you yet" in visitor.get("/").text
    assert visitor.post("/chats/new", data={"agent": "helper", "content": "Hi"}).status_code == 404
