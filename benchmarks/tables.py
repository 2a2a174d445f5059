"""Reading a large table, and summing it: from the upload to the tool's result, through a real server."""

import argparse
import io
import random
import resource
import statistics
import time
from datetime import date, timedelta
from decimal import Decimal

from xlsxwriter import Workbook

from benchmarks.installation import Person, installation
from benchmarks.streams import resources

HEADER = ("id", "day", "region", "product", "amount")
REGIONS = ("North", "South", "East", "West")
QUERIES = 5


def make_rows(count):
    chance, days = random.Random(1), [date(2024, 1, 1) + timedelta(number) for number in range(730)]
    for number in range(count):
        amount = Decimal(chance.randrange(1_000_000)).scaleb(-2)
        yield number + 1, chance.choice(days), chance.choice(REGIONS), f"P-{chance.randrange(5000)}", amount


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in (HEADER, *rows)).encode()


def as_german_csv(rows):
    def line(number, day, region, product, amount):
        written = f"{amount:,}".translate(str.maketrans(",.", ".,"))
        return f"{number};{day:%d.%m.%Y};{region};{product};{written} €\r\n"

    return ("Umsätze;;;;\r\n" + ";".join(HEADER) + "\r\n" + "".join(line(*row) for row in rows)).encode("cp1252")


def as_xlsx(rows):
    with Workbook(output := io.BytesIO(), {"constant_memory": True, "default_date_format": "yyyy-mm-dd"}) as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate((HEADER, *rows)):
            sheet.write_row(number, 0, row)
    return output.getvalue()


FORMS = {"csv": ("sales.csv", as_csv), "german": ("sales.csv", as_german_csv), "xlsx": ("sales.xlsx", as_xlsx)}


def reader_usage(name, data):
    """Processor seconds, and the peak megabytes of the largest reader so far."""
    from django.core.files.base import ContentFile

    from agents.files.isolation import read_isolated

    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    read_isolated(0, ContentFile(data, name), for_chat=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, after.ru_maxrss / 1024


def main(site, options):
    from conversations.models import ToolRun
    from tests.support.api import API
    from tests.support.provider import Provider, calls, says

    name, write = FORMS[options.form]
    data = write(make_rows(options.rows))
    total = sum(row[-1] for row in make_rows(options.rows) if row[2] == "North")
    print(f"{options.rows:,} rows of {len(HEADER)} columns, {len(data) / 2**20:.1f} MB as {options.form}")
    print("The reader: {:.1f} s of processor time, {:.0f} MB".format(*reader_usage(name, data)))

    provider = Provider()
    agent = site.agent(provider.url)
    port, pids = site.serve()
    api = API(argparse.Namespace(url=f"http://127.0.0.1:{port}"), Person("reader").user)
    idle_mb, began = resources(pids)[1], time.monotonic()
    uploaded = api.post("/api/attachments", data={"agent": agent.slug}, files={"file": (name, data)}, timeout=300)
    files = [uploaded.raise_for_status().json()["id"]]
    print(f"The upload: {time.monotonic() - began:.1f} s")
    chat, seconds = api.chat(agent), []
    for _ in range(QUERIES):
        provider.will(
            calls(("query_tables", {"sql": "select sum(amount) from sales where region = 'North'"})), says("ok")
        )
        began = time.monotonic()
        (end,) = chat.ask(attachments=files).of_type("tool_end")
        seconds.append(time.monotonic() - began)
        assert f"| {total} |" in end["result"], end["result"]
        files = []
    query_ms = statistics.median(ToolRun.objects.values_list("duration_ms", flat=True))
    print(f"An exact sum: {query_ms:.0f} ms, in a turn of {1000 * statistics.median(seconds):.0f} ms (medians)")
    print(f"The server: {idle_mb:.0f} MB before, {resources(pids)[1]:.0f} MB after")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--form", choices=FORMS, default="csv")
    arguments = parser.parse_args()
    with installation() as site:
        main(site, arguments)
