"""Uploads over HTTP. The upload is synchronous, so that parsing its large body stays off the event loop."""

import uuid
from typing import Annotated

from ninja import File, Form, Router, Status, UploadedFile
from pydantic import BaseModel, Field

from agents.files.encodings import ENCODINGS, language_of
from chatproject.core.repeats import RepeatKey
from conversations.access import own_chat
from conversations.api.auth import APIRequest
from conversations.api.schemas import REFUSALS
from conversations.chats.sessions import usable_agent
from conversations.chats.uploads import change_encoding, discard_upload, sees_images, store_upload
from conversations.models import Attachment

router = Router(tags=["Attachments"])

_ENCODING = f"The encoding of a text or CSV file, in place of a guess: {', '.join(ENCODINGS)}"


class AttachmentOut(BaseModel):
    id: uuid.UUID
    name: str
    media_type: str
    is_image: bool
    url: str
    warning: str = Field(description="What may not have been read right, if anything. Show it to the user")
    encoding: str = Field(description="The older encoding that the text was read in, or the chosen one. Else empty")
    encoding_note: str = Field(description="The same in words, to go before `first_line`")
    first_line: str = Field(description="As it reads in that encoding. If it looks wrong, choose another")

    @classmethod
    def of(cls, attachment: Attachment) -> "AttachmentOut":
        return cls.model_validate(attachment, from_attributes=True)


class AttachmentChange(BaseModel):
    encoding: str = Field(description=_ENCODING)


@router.post("", response={201: AttachmentOut, **REFUSALS})
def upload_attachment(
    request: APIRequest,
    file: File[UploadedFile],
    agent: Annotated[str, Form(description="The slug of the agent that the file is for")],
    session: Annotated[int | None, Form(description="Its session, if that is a chat with the agent's draft")] = None,
    encoding: Annotated[str, Form(description=_ENCODING)] = "",
) -> Status:
    """Store one file. Put its id in the `attachments` of a message."""
    user = request.auth
    chat = own_chat(user, session) if session else None
    addressee = usable_agent(user, agent, for_testing=bool(chat and chat.uses_draft))
    stored = store_upload(user, file, sees_images(user, addressee, chat), language_of(request), encoding)
    # Reading a file is too slow for a transaction, so a repeat is read too, and then gives way to the first.
    first_id = uuid.UUID(RepeatKey.of(request).once(user, lambda: str(stored.pk)))
    if first_id != stored.pk:
        discard_upload(user, stored.pk)
        stored = Attachment.objects.get_owned(user, first_id)
    return Status(201, AttachmentOut.of(stored))


@router.patch("/{uuid:attachment_id}", response={200: AttachmentOut, **REFUSALS})
async def change_attachment(request: APIRequest, attachment_id: uuid.UUID, change: AttachmentChange) -> AttachmentOut:
    """Read a file again in another encoding. If it has been sent, later replies get the new text."""
    return AttachmentOut.of(await change_encoding(request.auth, attachment_id, change.encoding))


@router.delete("/{uuid:attachment_id}", response={204: None, **REFUSALS})
def delete_attachment(request: APIRequest, attachment_id: uuid.UUID) -> Status:
    """Remove a file that has not been sent. One that has goes with its chat."""
    RepeatKey.of(request).once(request.auth, lambda: discard_upload(request.auth, attachment_id))
    return Status(204, None)
