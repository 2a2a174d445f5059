from conversations.admin import budgets, feedback, sessions, turns

__all__ = ["budgets", "feedback", "sessions", "turns"]
