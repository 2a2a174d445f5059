from conversations.admin import audit, budgets, feedback, sessions, turns

__all__ = ["audit", "budgets", "feedback", "sessions", "turns"]
