"""From a request of either API to a running turn."""

from dataclasses import replace

from asgiref.sync import sync_to_async
from django.core.files.base import ContentFile

from agents.files.isolation import reading_threads
from agents.files.names import unlike
from agents.runtime.model import Image, UserMessage
from chatproject.accounts.models import User
from chatproject.core.database import query
from chatproject.core.refusals import Refusal, TooLarge
from conversations.api.programs import usable_snapshot
from conversations.api.v1.answer import Answer
from conversations.api.v1.messages import Conversation
from conversations.api.v1.request import AgentRequest
from conversations.chats.uploads import MAX_ATTACHMENTS, fields_as_read, read_upload
from conversations.turns.actions import run_for_client
from conversations.turns.clients.handovers import Handovers
from conversations.turns.clients.history import restore
from conversations.turns.clients.sent_files import ReadFile
from conversations.turns.clients.start import ClientRequest


async def start(user: User, request: AgentRequest, origin: str) -> Answer:
    """The caller's instructions follow the agent's own system prompt, and never replace it."""
    options, conversation = request.options(), Conversation.of(request.chat_messages())
    if sum(map(len, conversation.files.values())) > MAX_ATTACHMENTS:
        raise TooLarge(f"A request can have {MAX_ATTACHMENTS} files, in all its messages together.")
    agent_id, snapshot = await query(usable_snapshot, user, request.model)
    question = conversation.exchanges[-1][0]
    if isinstance(question, UserMessage) and question.images and not snapshot.llm.vision:
        raise Refusal("This agent's model does not see images.")
    files = await _read_files(user, conversation, snapshot.llm.vision)
    history = await query(restore, Handovers(user.pk, agent_id), conversation.exchanges)
    snapshot = replace(snapshot, client_prompt=conversation.instructions, client_options=options)
    reader = await run_for_client(
        ClientRequest(user=user, agent_id=agent_id, agent=snapshot, history=history, files=files)
    )
    return Answer(reader, options, history.carrier, origin)


async def _read_files(user: User, conversation: Conversation, sees_images: bool) -> dict[int, list[ReadFile]]:
    """The documents. An image that came as a file joins its message."""
    documents: dict[int, list[ReadFile]] = {}
    read_in_thread = sync_to_async(_read, thread_sensitive=False, executor=reading_threads)
    for at, files in conversation.files.items():
        names: set[str] = set()
        for file in files:
            file.name = unlike(file.name or "", names)
            names.add(file.name)
            read = await read_in_thread(user, file, sees_images)
            if read.content.image:
                conversation.add_images(at, [Image(read.content.media_type, read.content.image, file.name)])
            else:
                documents.setdefault(at, []).append(read)
    return documents


def _read(user: User, file: ContentFile, sees_images: bool) -> ReadFile:
    content = read_upload(user, file, sees_images)
    return ReadFile(fields_as_read(file, content) | {"name": file.name, "media_type": content.media_type}, content)
