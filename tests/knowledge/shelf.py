"""Documents put straight into the index, without a file, and a scripted embedder."""

import re

from asgiref.sync import async_to_sync

from agents.knowledge.index import index_document
from agents.knowledge.search import search
from agents.models import Document
from tests.support.provider import Response, fails


def shelve(base, title, text, **fields):
    document = Document.objects.create(base=base, title=title, text=text, status=Document.Status.READY, **fields)
    index_document(document)
    return document


def hits(query, *bases, **options):
    return async_to_sync(search)(query, [base.pk for base in bases], **options)


def titles(query, *bases, **options):
    return [hit.title for hit in hits(query, *bases, **options)]


TOPICS = [
    "lighthouse",
    "vacation|holiday",
    "puppy|dogs",
    "rubbish|bins",
    "bees|forager",
    "kettle|appliances",
    "winter|battery",
    "headache|tablet",
    "bridge|architect",
    "website|browser",
    "profit|revenue",
]


def embeds(topics=TOPICS, refuses=lambda texts: False):
    """A scripted embedder with a dimension for each topic, and one for all else. It answers out of order."""

    def respond(request):
        if refuses(request["input"]):
            return fails(400, "The input is too long.")
        data = []
        for index, text in enumerate(request["input"]):
            vector = [float(bool(re.search(topic, text, re.IGNORECASE))) for topic in topics]
            data.append({"index": index, "embedding": [*vector, float(not any(vector))]})
        return [Response(200, {"data": data[::-1]})]

    return respond
