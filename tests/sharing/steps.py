from urllib.parse import urlsplit

from tests.support.api import Chat


def shared(api, session_id, **choices):
    """Returns the share's path."""
    made = api.post(f"/api/agent-chat-sessions/{session_id}/share", json=choices or None).raise_for_status()
    return urlsplit(made.json()["url"]).path


def copied(api, path):
    return Chat(api, api.post(f"/api{path}/copy").raise_for_status().json()["id"], str(api.base_url).rstrip("/"))
