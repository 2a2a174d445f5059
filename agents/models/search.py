"""What is stored to search a document. It all goes with the document, and nothing of it is kept in a file."""

import secrets

from django.db import models

from agents.models.knowledge import Document


def _stamp() -> int:
    return secrets.randbits(40)


class DocumentIndex(models.Model):
    """A narrow row, since each search sums those of its bases to learn whether what it has in memory is current."""

    document = models.OneToOneField(Document, models.CASCADE, related_name="index")
    stamp = models.BigIntegerField(default=_stamp)  # random, so that another set of rows has another sum
    passage_count = models.PositiveIntegerField(default=0)  # 0 until all of them are stored
    space = models.CharField(max_length=32, blank=True)  # the `Embedder.space` of its vectors
    vector_count = models.PositiveIntegerField(default=0)  # how many of its first passages have one

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Index of document {self.document_id}"


class Postings(models.Model):
    """Which of a document's passages hold each term. See agents/knowledge/postings.py."""

    index = models.OneToOneField(DocumentIndex, models.CASCADE, primary_key=True, related_name="postings")
    data = models.BinaryField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Postings of index {self.index_id}"


class Passage(models.Model):
    """It repeats its text, because a database reads the whole of a document's to give a part of it."""

    index = models.ForeignKey(DocumentIndex, models.CASCADE, related_name="passages", db_index=False)
    number = models.PositiveIntegerField()  # from 0
    start = models.PositiveIntegerField()
    page = models.PositiveIntegerField(null=True)
    continues = models.BooleanField()  # the one before, under the same heading and on the same page
    headings = models.JSONField(default=list)
    table_header = models.TextField(blank=True)
    text = models.TextField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["index", "number"], name="one_passage_for_each_number")]

    def __str__(self) -> str:
        return f"Passage {self.number} of index {self.index_id}"


class VectorBatch(models.Model):
    """The vectors of consecutive passages, with one signed byte for each dimension."""

    index = models.ForeignKey(DocumentIndex, models.CASCADE, related_name="vectors")
    space = models.CharField(max_length=32)
    first = models.PositiveIntegerField()
    count = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Vectors of index {self.index_id} from {self.first}"
