import json
from datetime import datetime, tzinfo
from typing import Any

from django import template
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html
from django.utils.safestring import SafeString

from conversations.chats.unseen import revealed
from conversations.models import Attachment
from conversations.usage import numbers

register = template.Library()
register.filter("duration", numbers.duration)
register.filter("revealed", revealed)


@register.simple_tag
def icon(name: str) -> SafeString:
    """One of templates/chat/icons.svg."""
    return format_html('<svg class="icon" aria-hidden="true"><use href="#icon-{}"/></svg>', name)


@register.filter
def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


@register.filter
def moment(time: datetime, zone: tzinfo | None = None) -> str:
    """With its time zone, which without scripts is the server's."""
    local = timezone.localtime(time, zone)
    return f"{date_format(local, 'DATETIME_FORMAT')} {local.tzname()}"


@register.simple_tag
def label(text: str) -> SafeString:
    """The attributes that name a control which shows only an icon."""
    return format_html('aria-label="{0}" title="{0}"', text)


@register.filter
def is_image(media_type: str) -> bool:
    return Attachment(media_type=media_type).is_image
