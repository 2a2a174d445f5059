import pytest
from django.contrib.auth.models import Permission
from django.urls import reverse

from conversations.models import AuditRecord, Message, Turn
from tests.support.provider import says


@pytest.fixture
def private_chat(chat, provider):
    provider.will(says("<b>private answer</b>"))
    chat.ask("private question")
    return chat


@pytest.fixture
def as_staff(client, stranger):
    def log_in(*codenames):
        stranger.is_staff = True
        stranger.save()
        stranger.user_permissions.set(
            Permission.objects.filter(codename__in=codenames, content_type__app_label="conversations")
        )
        client.force_login(stranger)
        return client

    return log_in


def test_staff_without_the_permission_see_no_title_or_text(private_chat, as_staff):
    client = as_staff("view_session", "delete_session", "view_turn")
    urls = [reverse(f"admin:conversations_session_{page}", args=[private_chat.id]) for page in ("change", "delete")]
    urls += [reverse(f"admin:conversations_{model}_changelist") for model in ("session", "turn")]
    urls.append(reverse("admin:conversations_turn_change", args=[Turn.objects.get().pk]))
    for url in urls:
        response = client.get(url)
        assert response.status_code == 200
        assert b"private " not in response.content, url


def test_only_staff_who_may_read_a_request_get_a_link_to_it(private_chat, as_staff):
    page = reverse("admin:conversations_turn_change", args=[Turn.objects.get().pk])
    assert "What was sent" not in as_staff("view_turn").get(page).text
    assert "What was sent" in as_staff("view_turn", "read_conversations").get(page).text


def test_reading_a_conversation_shows_it_as_text_and_is_logged(private_chat, as_staff, stranger):
    client = as_staff("view_session", "read_conversations")
    page = client.get(reverse("admin:conversations_session_change", args=[private_chat.id])).text
    assert "private question" in page
    assert "&lt;b&gt;private answer" in page
    assert AuditRecord.objects.filter(kind="reading").values_list("user_id", "session_id").get() == (
        stranger.pk,
        private_chat.id,
    )


def test_staff_can_delete_a_session(private_chat, as_staff):
    client = as_staff("view_session", "delete_session")
    client.post(reverse("admin:conversations_session_delete", args=[private_chat.id]), {"post": "yes"})
    assert not Message.objects.exists()
    assert Turn.objects.exists()


def test_a_superuser_can_delete_a_user_with_chats(private_chat, admin_client, owner):
    admin_client.post(reverse("admin:accounts_user_delete", args=[owner.pk]), {"post": "yes"})
    assert not Message.objects.exists()
