from conversations.models.attachment import Attachment
from conversations.models.feedback import Feedback
from conversations.models.message import Answer, Checkpoint, Message
from conversations.models.session import Session
from conversations.models.turn import Source, Status, ToolRun, Turn

__all__ = [
    "Answer",
    "Attachment",
    "Checkpoint",
    "Feedback",
    "Message",
    "Session",
    "Source",
    "Status",
    "ToolRun",
    "Turn",
]
