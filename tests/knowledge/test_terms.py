import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.knowledge.terms import rank, terms

OTHERS = [
    "What is the weather like?",
    "Die Kantine ist am Montag zu.",
    "食堂的菜单",
    "今日はいい天気です",
    "HR-105 and IT-104",
]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("travelling policies", "The travel policy"),
        ("住宿费上限是多少", "住宿费每晚不超过六百元。"),
        ("猫", "办公室不能带猫。"),
        ("有給休暇は何日ですか", "有給休暇を20日付与します。"),
        ("ﾊﾟｽﾜｰﾄﾞ", "パスワードの変更"),
        ("휴가는 며칠인가요", "연차 휴가를 신청하세요"),
        ("ลาพักร้อนกี่วัน", "พนักงานมีสิทธิลาพักร้อนสิบวัน"),
        ("Antrag", "Urlaubsanträge gehen an Frau Roth."),
        ("Urlaubsantrag", "Wer Urlaub will, stellt einen Antrag."),
        ("Kindern", "Für jedes Kind"),
        ("Kuendigungsfrist", "Die Kündigungsfristen"),
        ("החופשה", "ימי חופשה"),
        ("חופשה", "יוצאים לחופשה"),
        ("2024", "ميزانية ٢٠٢٤"),
        ("STRASSE", "Die Straße"),
        ("отпуск", "Продолжительность отпуска"),
        ("елка", "Ёлки"),
        ("conge", "Les congés payés"),
        ("izin", "İZİN"),
        ("اجازة", "الإجازة السنوية"),
        ("ＶＰＮ", "Use the vpn."),
        ("reimbursement", "reim\u00adburse\u00adment"),
        ("HR-104", "Form HR104"),
        ("hr104", "Form HR\u2011104"),
        ("4471", "It costs 4,471 crowns."),
        ("3.5", "Es sind 3,5 Tage."),
        ("731", "Rope,731,40"),
        ("list issues", "listIssues"),
        ("who", "The WHO"),
    ],
)
def test_a_text_is_found_by_other_forms_of_its_words(query, text):
    assert rank(query, [*OTHERS, text])[0] == len(OTHERS)


@pytest.mark.parametrize("query", ["What is the moon?", "Wo ist die Post?", "火星的首都", "月はどこですか", "", "?!"])
def test_common_words_alone_are_no_match(query):
    assert rank(query, OTHERS) == []


def test_a_decimal_is_not_a_whole_number():
    assert rank("35", ["3.5"]) == []


def test_the_word_itself_comes_before_a_compound_with_it():
    assert rank("Antrag", ["Urlaubsantrag", "Antrag"]) == [1, 0]


@given(st.text())
def test_any_text_gives_terms_without_spaces(text):
    assert all(term.split() == [term] for term in terms(text))
    assert rank(text, [text, ""]) == ([0] if terms(text) else [])
