"""Documents put straight into the index, without a file."""

from asgiref.sync import async_to_sync

from agents.knowledge.index import index_document
from agents.knowledge.search import search
from agents.models import Document


def shelve(base, title, text, **fields):
    document = Document.objects.create(base=base, title=title, text=text, status=Document.Status.READY, **fields)
    index_document(document)
    return document


def hits(query, *bases, **options):
    return async_to_sync(search)(query, [base.pk for base in bases], **options)


def titles(query, *bases, **options):
    return [hit.title for hit in hits(query, *bases, **options)]
