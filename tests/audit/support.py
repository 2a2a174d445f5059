import io
import json
from contextlib import contextmanager

from django.core.management import call_command

from conversations.models import AuditRecord


def export(*options):
    call_command("export_audit", *options, stdout=(out := io.StringIO()))
    return out.getvalue()


def exported(*options):
    return [json.loads(line) for line in export(*options).splitlines()]


@contextmanager
def recording():
    """Gives a list, which afterwards holds the records that were written meanwhile."""
    earlier, written = list(AuditRecord.objects.values_list("pk", flat=True)), []
    yield written
    written += AuditRecord.objects.exclude(pk__in=earlier).order_by("at", "pk")
