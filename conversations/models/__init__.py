from conversations.models.allowance import Allowance
from conversations.models.approval_request import ApprovalRequest
from conversations.models.attachment import AttachedTable, Attachment
from conversations.models.audit import READ_CONVERSATIONS, AuditRecord, Reading
from conversations.models.budget import Budget
from conversations.models.feedback import Feedback
from conversations.models.handover import Handover
from conversations.models.message import Answer, Checkpoint, Delivery, Message
from conversations.models.sent import SentPiece, SentRequest
from conversations.models.session import Session
from conversations.models.share import Share, SharedExchange
from conversations.models.trigger import Trigger, TriggerRun
from conversations.models.turn import Source, Status, ToolRun, Turn
from conversations.models.usage import DailyUsage, Round

__all__ = [
    "READ_CONVERSATIONS",
    "Allowance",
    "Answer",
    "ApprovalRequest",
    "AttachedTable",
    "Attachment",
    "AuditRecord",
    "Budget",
    "Checkpoint",
    "DailyUsage",
    "Delivery",
    "Feedback",
    "Handover",
    "Message",
    "Reading",
    "Round",
    "SentPiece",
    "SentRequest",
    "Session",
    "Share",
    "SharedExchange",
    "Source",
    "Status",
    "ToolRun",
    "Trigger",
    "TriggerRun",
    "Turn",
]
