import pytest
from django.utils import timezone

from conversations.refusals import TooLarge
from conversations.search import search_sessions


def found(user, text, **page):
    return [hit.session for hit in search_sessions(user, text, **page)]


@pytest.mark.parametrize(
    ("stored", "wanted", "unwanted"),
    [
        ("明天在北京开会", ["京", "北京", "在北京开", "开会\u3000明天"], ["南京", "京北"]),
        ("Über das CAFÉ", ["über", "ÜBER", "café", " Café  DAS "], ["uber", "über tee"]),
        ("Привет, Мир", ["привет", "МИР"], ["пока"]),
        ("ΟΔΟΣ της", ["οδος", "ΤΗΣ"], ["οδοι"]),
        ("İstanbul Straße", ["İSTANBUL", "STRAßE"], ["strand"]),
        ("100% of snake_case", ["100%", "%", "e_c"], ["1%f", "s_ake", "1.0"]),
        ('it\'s "so" \\d', ["it's", '"so"', "\\d", "\\"], ['"it', "\\w", "' OR 1=1 --"]),
        ("é[a]*? (É|^-) ]", ["É[A]*?", "(é|^-)", "]"], ["é*", "é?", "é[ab]", "é.", "***=é"]),
        ("line one\nline 😀", ["one 😀"], ["\x00", "\ud800", "", "  "]),
    ],
    ids=["chinese", "german", "russian", "greek", "turkish", "like", "quotes", "patterns", "odd"],
)
def test_words_are_plain_text_in_any_case_and_script(owner, stored_chat, stored, wanted, unwanted):
    holders = [stored_chat(title=stored), stored_chat(stored), stored_chat("x", stored)]
    for text in wanted:
        assert found(owner, text) == holders[::-1], text
    for text in unwanted:
        assert found(owner, text) == [], ascii(text)


def test_only_the_users_listed_sessions_are_found(owner, stranger, stored_chat):
    stored_chat("budget", title="budget", user=stranger)
    stored_chat("budget", is_listed=False)
    stored_chat("budget").delete()
    own = stored_chat("budget")
    assert found(owner, "budget") == [own]


def test_hits_come_once_each_by_last_use_in_two_queries(owner, stored_chat, django_assert_num_queries):
    first, second, third = (stored_chat("plan", "plan", title="plan") for _ in range(3))
    first.updated_at = timezone.now()
    first.save()
    with django_assert_num_queries(2):
        assert found(owner, "plan", limit=2) == [first, third]
    assert found(owner, "plan", limit=2, offset=2) == [second]


def test_a_hit_names_its_message_and_quotes_around_the_word(owner, stored_chat):
    session = stored_chat("Hi", "x" * 500 + " the\n\n<b>Ünique</b> word " + "y" * 500, "Thanks", title="Greeting")
    (hit,) = search_sessions(owner, "ünique")
    assert hit.message_id == session.messages.get(role="assistant").pk
    assert hit.snippet == "…" + "x" * 21 + " the <b>Ünique</b> word " + "y" * 110 + "…"
    (hit,) = search_sessions(owner, "greet")
    assert (hit.message_id, hit.snippet) == (None, "")


def test_the_current_branch_is_preferred_and_others_are_still_searched(owner, stored_chat):
    stored_chat("apple", "apple pear").messages.filter(role="assistant").update(is_current=False)
    assert [search_sessions(owner, word)[0].snippet for word in ("apple", "pear")] == ["apple", "apple pear"]


def test_the_longest_search_works_and_a_longer_one_is_refused(owner, stored_chat):
    longest = " ".join(chr(0x4E00 + index) for index in range(100))
    session = stored_chat(longest)
    assert found(owner, longest) == [session]
    with pytest.raises(TooLarge, match="200 characters"):
        search_sessions(owner, "x" * 201)
