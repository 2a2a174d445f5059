"""Uploads over HTTP. These views are synchronous, so that parsing a large body stays off the event loop."""

import uuid
from typing import Annotated

from ninja import File, Form, Router, Status, UploadedFile
from pydantic import BaseModel, Field

from conversations.api.auth import APIRequest
from conversations.api.schemas import REFUSALS
from conversations.attachments.uploads import discard_upload, store_upload
from conversations.models import Attachment
from conversations.sessions import usable_agent

router = Router(tags=["Attachments"])


class AttachmentOut(BaseModel):
    id: uuid.UUID
    name: str
    media_type: str
    is_image: bool
    url: str
    warning: str = Field(description="What the model cannot read of this file, if anything. Show it to the user")

    @classmethod
    def of(cls, attachment: Attachment) -> "AttachmentOut":
        return cls.model_validate(attachment, from_attributes=True)


@router.post("", response={201: AttachmentOut, **REFUSALS})
def upload_attachment(
    request: APIRequest,
    file: File[UploadedFile],
    agent: Annotated[str, Form(description="The slug of the agent that the file is for")],
) -> Status:
    """Store one file. Put its id in the `attachments` of a message."""
    sees_images = usable_agent(request.auth, agent).llm.vision
    return Status(201, AttachmentOut.of(store_upload(request.auth, file, sees_images)))


@router.delete("/{uuid:attachment_id}", response={204: None, **REFUSALS})
def delete_attachment(request: APIRequest, attachment_id: uuid.UUID) -> Status:
    """Remove a file that has not been sent. One that has goes with its chat."""
    discard_upload(request.auth, attachment_id)
    return Status(204, None)
