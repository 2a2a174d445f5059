"""The address at which a passage opens."""

import uuid

from django.urls import reverse


def passage_url(holder: int | uuid.UUID, document_id: int, start: int, end: int) -> str:
    """`holder` is the id of the document's base or attachment. It tells who may learn that the document has gone."""
    return reverse("passage", args=[holder, document_id, start, end]) + "#passage"


def holder_in(url: str) -> str:
    """The id of the base or attachment, from a passage's address or from that of a whole attachment."""
    return url.split("/")[2]
