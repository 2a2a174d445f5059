"""The audit record's list, filters and export, with a million records of a year."""

import argparse
import random
import time
from datetime import timedelta

from django.utils import timezone

from benchmarks.installation import installation

FILTERS = [
    "",
    "person=user7",
    "person=busy",
    "person=nobody",
    "person=approver",
    "person=user7&kind=call&outcome=ok",
    "agent=main&outcome=expired",
    "service=shop&tool=tool3&since={half}",
    "kind=reading&until={half}",
    "session=4000",
    "before={half}T00:00:00Z_1",
    "person=busy&agent=side",  # the worst case: each is common, and no record has both
]


def made_up_record(number, at, chance):
    from conversations.models import AuditRecord

    user = "busy" if chance.random() < 0.3 else f"user{chance.randrange(500)}"
    if chance.random() < 0.05:
        return AuditRecord(at=at, user=user, kind="reading", affected_user=f"user{chance.randrange(500)}")
    decision = {"decided_by": "approver", "decided_as": "approver"} if chance.random() < 0.02 else {}
    return AuditRecord(
        at=at,
        user=user,
        kind="call",
        agent="main" if user == "busy" or chance.random() < 0.6 else "side",
        service="shop",
        tool=f"tool{chance.randrange(20)}",
        outcome=chance.choices(["ok", "error", "denied", "expired"], [95, 3, 2, 0.005])[0],
        arguments={"order": number, "note": "A sentence about the order. " * 5},
        session_id=number // 10,
        turn_id=number,
        call_id="call",
        **decision,
    )


def main(count):
    from django.db import connection
    from django.test import Client

    from chatproject.accounts.models import User
    from conversations.audit.export import as_line
    from conversations.audit.selection import Selection
    from conversations.models import AuditRecord

    client, chance, year = Client(SERVER_NAME="localhost"), random.Random(1), timedelta(days=365)
    client.force_login(User.objects.create_superuser("root"))
    began = timezone.now() - year
    for start in range(0, count, 10_000):
        numbers = range(start, min(start + 10_000, count))
        AuditRecord.objects.bulk_create(made_up_record(each, began + year * (each / count), chance) for each in numbers)
    if connection.vendor == "postgresql":  # as autovacuum would have by now
        connection.cursor().execute("VACUUM ANALYZE")

    for query in FILTERS:
        url, seconds = f"/admin/conversations/auditrecord/?{query.format(half=(began + year / 2).date())}", []
        for _try in range(3):
            asked = time.monotonic()
            page = client.get(url)
            seconds.append(time.monotonic() - asked)
        assert page.status_code == 200 and "errorlist" not in page.text
        print(f"{min(seconds) * 1000:5.0f} ms, {len(page.context_data['entries']):3} rows: {query}", flush=True)

    selection, asked = Selection({"since": str((began + year * 0.9).date())}), time.process_time()
    assert selection.is_valid()
    exported = sum(1 for entry in selection.oldest_first() if as_line(entry))
    print(f"export: {exported / (time.process_time() - asked):,.0f} records for each second of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    with installation():
        main(parser.parse_args().records)
