from conversations.publishing.admin import agents, scripts

__all__ = ["agents", "scripts"]
