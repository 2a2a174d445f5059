"""Files that go the whole way into a base: through the queue and the reader."""

import io

from django.core.files.base import ContentFile
from django.core.management import call_command

from agents.files import reader
from agents.files.isolation import Reader
from agents.files.results import Options
from agents.knowledge import contents, ingestion
from agents.knowledge.contents import NewFile
from agents.models import Document
from tests.knowledge.shelf import hits


def read_in_process(_self, file, **options):
    """In place of Reader.read, to spare a test the start of a process."""
    return reader.read(b"".join(file.chunks()), Options(suffix="." + file.name.rpartition(".")[2], **options))


def without_reader_process(monkeypatch):
    monkeypatch.setattr(Reader, "read", read_in_process)


def add(base, **files):
    """`leave=...` is the file leave.md."""
    return contents.add_files(base, [NewFile(f"{name}.md", ContentFile(_as_bytes(files[name]))) for name in files])


def _as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def read_all():
    ingestion.read_waiting(Document.objects.all())
    ingestion.delete_removed(Document.objects.all())


def states(base):
    return sorted(base.documents.values_list("title", "status"))


def found(query, base):
    return " ".join(hit.text for hit in hits(query, base))


def stored_files(settings):
    return [path for path in settings.MEDIA_ROOT.rglob("*") if path.is_file()]


def sync(folder, *options, name="handbook"):
    """What the command prints."""
    output = io.StringIO()
    call_command("sync_knowledge", name, str(folder), *options, stdout=output, stderr=output)
    return output.getvalue()
