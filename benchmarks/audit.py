"""The audit record's list, filters and export, with a million records of a year."""

import argparse
import json
import random
import time
from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from benchmarks.installation import installation

YEAR = timedelta(days=365)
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


def made_up_record(number, chance):
    user = "busy" if chance.random() < 0.3 else f"user{chance.randrange(500)}"
    if chance.random() < 0.05:
        return {"user": user, "kind": "reading", "affected_user": f"user{chance.randrange(500)}"}
    decision = {"decided_by": "approver", "decided_as": "approver"} if chance.random() < 0.02 else {}
    return decision | {
        "user": user,
        "kind": "call",
        "agent": "main" if user == "busy" or chance.random() < 0.6 else "side",
        "service": "shop",
        "tool": f"tool{chance.randrange(20)}",
        "outcome": chance.choices(["ok", "error", "denied", "expired"], [95, 3, 2, 0.005])[0],
        "arguments": json.dumps({"order": number, "note": "A sentence about the order. " * 5}),
        "session_id": number // 10,
        "turn_id": number,
        "call_id": "call",
    }


def store_records(count, began):
    """In SQL, since the ORM would take many minutes."""
    from conversations.models import AuditRecord

    blank = {field.name: None if field.null else "" for field in AuditRecord._meta.fields if not field.primary_key}
    columns, places = ", ".join(map(connection.ops.quote_name, blank)), ", ".join(["%s"] * len(blank))
    insert = f"INSERT INTO {AuditRecord._meta.db_table} ({columns}) VALUES ({places})"
    chance = random.Random(1)

    def row(number):
        at = connection.ops.adapt_datetimefield_value(began + YEAR * (number / count))
        return list((blank | made_up_record(number, chance) | {"at": at}).values())

    for start in range(0, count, 50_000):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany(insert, [row(number) for number in range(start, min(start + 50_000, count))])
    if connection.vendor == "postgresql":  # as autovacuum would have by now
        connection.cursor().execute("VACUUM ANALYZE")


def main(count):
    from django.test import Client

    from chatproject.accounts.models import User
    from conversations.audit.export import as_line
    from conversations.audit.selection import Selection

    client, began = Client(SERVER_NAME="localhost"), timezone.now() - YEAR
    client.force_login(User.objects.create_superuser("root"))
    store_records(count, began)
    for query in FILTERS:
        url, seconds = f"/admin/conversations/auditrecord/?{query.format(half=(began + YEAR / 2).date())}", []
        for _try in range(3):
            asked = time.monotonic()
            page = client.get(url)
            seconds.append(time.monotonic() - asked)
        assert page.status_code == 200 and "errorlist" not in page.text
        print(f"{min(seconds) * 1000:5.0f} ms, {len(page.context_data['entries']):3} rows: {query}", flush=True)

    selection, asked = Selection({"since": str((began + YEAR * 0.9).date())}), time.process_time()
    assert selection.is_valid()
    exported = sum(1 for entry in selection.oldest_first() if as_line(entry))
    print(f"export: {exported / (time.process_time() - asked):,.0f} records for each second of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    with installation():
        main(parser.parse_args().records)
