"""Agent Chat's own manual as a knowledge base, which follows the version that is installed."""

from django.conf import settings

from agents.knowledge import folders
from agents.models import KnowledgeBase
from agents.models.knowledge import MANUAL


def update_manual() -> None:
    """Queue the pages that have changed, if there is such a base."""
    for base in KnowledgeBase.objects.filter(folder=MANUAL):
        stored = folders.stored_documents(base)
        docs = settings.BASE_DIR / "docs"
        listing = folders.Listing(docs, {page.name: page for page in sorted(docs.glob("*.md"))})
        folders.queue_changes(base, folders.compare(stored, listing))
