from conversations.admin import feedback, sessions, turns

__all__ = ["feedback", "sessions", "turns"]
