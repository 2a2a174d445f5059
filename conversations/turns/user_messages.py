"""A user's message with its files, as a model is sent it. It gives the same bytes in every turn."""

from agents.files.omissions import for_model
from agents.runtime.model import Image, UserMessage
from conversations.models import Attachment


def user_message(content: str, attachments: list[Attachment]) -> UserMessage:
    texts, images = [], []
    for attachment in attachments:
        if attachment.is_image:
            images.append(Image(attachment.media_type, name=attachment.name, id=str(attachment.pk)))
        else:
            texts.append(f'<attachment name="{attachment.name}">\n{attachment.text}\n</attachment>')
            texts.append(for_model(attachment.not_read))
    return UserMessage("\n\n".join(filter(None, [*texts, content])), tuple(images))
