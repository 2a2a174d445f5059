"""Agent Chat's own manual as a knowledge base, which follows the version that is installed."""

import logging

from django.conf import settings

from agents.knowledge import folders
from agents.models import KnowledgeBase
from agents.models.knowledge import MANUAL
from chatproject.core.database import OUTAGES

logger = logging.getLogger(__name__)


def update_manual() -> None:
    """Queue the pages that have changed, if there is such a base."""
    for base in KnowledgeBase.objects.filter(folder=MANUAL):
        stored = folders.stored_documents(base)
        docs = settings.BASE_DIR / "docs"
        pages = {page.relative_to(docs).as_posix(): page for page in sorted(docs.rglob("*.md"))}
        listing = folders.Listing(docs, pages)
        try:
            folders.queue_changes(base, folders.compare(stored, listing))
        except (OSError, *OUTAGES) as error:  # a full disk must not keep a server from starting
            logger.error("The manual could not be brought up to date: %s", error)
