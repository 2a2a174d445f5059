from conversations.api import approvals, attachments, feedback, knowledge, monitoring, sessions, shares, stateless
from conversations.api.base import JSONAPI

api = JSONAPI(
    title="Agent Chat",
    description="Send `Authorization: Bearer TOKEN`. Streams are server-sent events, one JSON object a frame.",
    urls_namespace="api",
)
api.add_router("/agent-chat-sessions", sessions.router)
api.add_router("/agent-chat-sessions", feedback.router)
api.add_router("/approvals", approvals.router)
api.add_router("/attachments", attachments.router)
api.add_router("/knowledge", knowledge.router)
api.add_router("/chat", stateless.router)
api.add_router("", shares.router)
api.add_router("", monitoring.router)
