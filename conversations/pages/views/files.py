"""Serves uploads and the files that tools returned, to their owner, who can also choose a text file's encoding."""

import uuid

from asgiref.sync import sync_to_async
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _

from agents.files.encodings import EncodingForm
from chatproject.accounts.models import User
from chatproject.core.database import query
from conversations.api.attachments import AttachmentOut
from conversations.api.downloads import Download, download_view, stored_file
from conversations.chats.uploads import change_encoding, with_older_encoding
from conversations.models import Attachment
from conversations.pages.http import PageRequest, dialog, is_scripted, page_view


@download_view
async def attachment(user: User, attachment_id: uuid.UUID) -> Download:
    found = await query(Attachment.objects.defer("text").get_owned, user, attachment_id)
    response = await download_of(found)
    if found.is_image:  # shown again each time that its chat is opened
        response["Cache-Control"] = "private, max-age=3600"
    return response


async def download_of(found: Attachment) -> Download:
    # A tool names its own media type. Only those of plain images, which hold no script, are passed on.
    content_type = found.media_type if found.is_image else "application/octet-stream"
    return await stored_file(found.file, found.name, content_type, inline=found.is_image)


@page_view("GET", "POST")
async def encoding(request: PageRequest, attachment_id: uuid.UUID) -> HttpResponse:
    if request.method != "POST":
        return await sync_to_async(_encoding_dialog)(request, attachment_id)
    file = await change_encoding(request.user, attachment_id, request.POST.get("encoding", ""))
    if is_scripted(request):
        return JsonResponse({"file": AttachmentOut.of(file).model_dump()})
    return redirect(_place_of(file))


def _encoding_dialog(request: PageRequest, attachment_id: uuid.UUID) -> HttpResponse:
    file, original = with_older_encoding(request.user, attachment_id)
    form = EncodingForm(original, file.encoding)
    return dialog(
        request, "encoding", {"title": _("Text encoding"), "file": file, "form": form, "back": _place_of(file)}
    )


def _place_of(file: Attachment) -> str:
    return reverse("chat", args=[file.session_id]) if file.session_id else reverse("home")
