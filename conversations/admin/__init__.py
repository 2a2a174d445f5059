from conversations.admin import audit, budgets, feedback, sessions, triggers, turns

__all__ = ["audit", "budgets", "feedback", "sessions", "triggers", "turns"]
