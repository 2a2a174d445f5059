import asyncio
import itertools
import threading
import tracemalloc

import pytest
from asgiref.sync import async_to_sync

from agents.knowledge import index, shelves
from agents.knowledge.child import in_child
from agents.knowledge.reading_on import passages_after
from agents.knowledge.search import search
from agents.models import Document, KnowledgeBase, Passage
from tests.knowledge.shelf import hits, shelve, titles

FILLER = "".join(f"Clause {n} concerns the schedule. " for n in range(200))


@pytest.fixture
def base(transactional_db):
    return KnowledgeBase.objects.create(name="handbook")


def test_a_hit_is_the_answer_with_its_surroundings_and_its_place(base):
    text = f"# Lease\n\n{FILLER}\n\n## Money\n\n{FILLER}The deposit is 4,471 crowns. {FILLER}"
    pages = [{"number": 1, "start": 0}, {"number": 7, "start": text.index("## Money")}]
    document = shelve(base, "lease.pdf", text, pages=pages)
    (hit,) = hits("How large is the deposit?", base)
    assert "schedule. The deposit is 4,471 crowns. Clause" in hit.text and 500 < len(hit.text) < 900
    assert (hit.document_id, hit.base_id, hit.page, hit.headings) == (document.pk, base.pk, 7, ("Lease", "Money"))
    assert text[hit.start : hit.end] == hit.text


def test_reading_on_among_a_tables_rows_gives_that_tables_header(base):
    text = "Prices follow.\n\n| Item | Price |\n|---|---|\n| Nail | 1 |\n| Screw | 2 |\n"
    (hit,) = passages_after(shelve(base, "prices.md", text), text.index("\n| Screw"))
    assert hit.text == "| Item | Price |\n|---|---|\n| Screw | 2 |" and text[hit.start : hit.end] == "| Screw | 2 |"


def test_hits_do_not_overlap(base):
    shelve(base, "lease.txt", FILLER)
    found = sorted(hits("schedule", base, limit=6), key=lambda hit: hit.start)
    assert len(found) == 6 and all(one.end <= other.start for one, other in itertools.pairwise(found))


def test_a_list_of_very_short_lines_is_searched_in_little_memory(base):
    shelve(base, "list.md", "- x\n" * 5000)
    hits("x", base)
    tracemalloc.start()
    found = hits("x", base, limit=20)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 20 and peak_bytes < 20_000_000


def test_the_section_about_a_thing_comes_before_those_that_mention_it(base):
    mentions = "".join(f"# Part {n}\n\nSet the backup aside.\n\n# Other {n}\n\nSet it.\n\n" for n in range(20))
    shelve(base, "manual.md", f"{mentions}# Backups\n\nRun the command each night, and keep what it writes elsewhere.")
    assert hits("How do I set up a backup?", base)[0].headings == ("Backups",)


def test_rows_come_with_their_header(base):
    rows = "".join(f"| Town{n} | {n} |\n" for n in range(500))
    shelve(base, "rates.md", f"| City | Nightly rate |\n|---|---|\n{rows}| Oslo | 900 |\n{rows}")
    text = hits("Oslo", base)[0].text
    assert text.startswith("| City | Nightly rate |\n|---|---|\n| Town") and "| Oslo | 900 |" in text


def test_headings_and_titles_tell_like_passages_apart(base):
    for title in ("norway.md", "spain.md"):
        shelve(
            base, title, "".join(f"# {kind}\n\n{FILLER}The limit is 5. {FILLER}\n\n" for kind in ("Hotels", "Meals"))
        )
    hit = hits("limit for meals in Spain", base)[0]
    assert (hit.title, hit.headings) == ("spain.md", ("Meals",)) and "limit" in hit.text


@pytest.mark.parametrize("query", ["What is the capital of Mars?", "", "\x00 %' \" *"])
def test_nothing_is_found(base, query):
    assert hits(query, base) == []
    shelve(base, "lease.txt", FILLER)
    shelve(base, "blank.txt", " \n")
    shelve(base, "lines.txt", "---")
    assert hits(query, base) == []


def test_only_the_named_bases_and_attachments_are_searched(base):
    other = KnowledgeBase.objects.create(name="other")
    shelve(base, "ours.txt", "Rope")
    shelve(other, "theirs.txt", "Rope")
    attached, _another = shelve(None, "attached.txt", "Rope"), shelve(None, "another.txt", "Rope")
    assert titles("rope", base) == ["ours.txt"]
    assert sorted(titles("rope", base, other, documents=[attached.pk])) == ["attached.txt", "ours.txt", "theirs.txt"]


def test_other_bases_and_removed_documents_change_no_ranking(base):
    for number, text in enumerate(["Rope", "Sail", "Sail", "Oar"]):
        shelve(base, f"{number}.txt", text)
    gone = shelve(base, "gone.md", "# One\nRope\n# Two\nRope\n# Three\nRope")
    shelve(KnowledgeBase.objects.create(name="other"), "other.md", gone.text)
    assert hits("rope sail", base)[0].text == "Sail"
    gone.delete()
    assert hits("rope sail", base)[0].text == "Rope"


def test_a_document_is_found_only_while_it_is_ready(base):
    shelve(base, "stays.txt", FILLER)
    old = shelve(base, "old.txt", "Leave lasts 26 weeks.")
    assert titles("leave", base) == ["old.txt"]
    Document.objects.filter(pk=old.pk).update(status=Document.Status.REMOVED)
    shelve(base, "new.txt", "Leave lasts 30 weeks.")
    assert titles("leave", base) == ["new.txt"]
    old.delete()
    assert not Passage.objects.filter(text__contains="26 weeks").exists()


def test_documents_that_arrive_between_searches_stay_found(base):
    count = shelves.MAX_SMALL_SEGMENTS + 4
    for number in range(count):
        shelve(base, f"{number}.txt", "Rope")
        assert len(hits("rope", base, limit=count)) == number + 1
    with shelves.opened([base.pk], [], may_wait=True) as (shelf,):
        assert len(shelf.segments) <= shelves.MAX_SMALL_SEGMENTS


def test_indexing_again_in_a_child_gives_the_same(base, monkeypatch):
    document = shelve(base, "lease.txt", FILLER)
    before = hits("clause 150", base)
    monkeypatch.setattr(index, "IN_PROCESS_CHARS", 0)
    index.index_document(document)
    assert before and hits("clause 150", base) == before


def test_a_large_base_is_loaded_by_a_child_while_other_bases_answer(base, monkeypatch):
    small = KnowledgeBase.objects.create(name="small")
    shelve(small, "small.txt", "Rope")
    shelve(base, "large.txt", f"{FILLER}Rope")
    began, may_end = threading.Event(), threading.Event()

    def held_up(*arguments):
        began.set()
        assert may_end.wait(10)
        return in_child(*arguments)

    async def ask_both():
        waiting = asyncio.gather(*(search("rope", [base.pk]) for _ in range(3)))
        assert await asyncio.to_thread(began.wait, 10)
        meanwhile = await search("rope", [small.pk])
        may_end.set()
        return [found[0].title for found in (meanwhile, *await waiting)]

    monkeypatch.setattr(shelves, "QUICK_PASSAGES", 2)
    monkeypatch.setattr(shelves, "in_child", held_up)
    assert async_to_sync(ask_both)() == ["small.txt", "large.txt", "large.txt", "large.txt"]
