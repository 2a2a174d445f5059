from pathlib import Path

import yaml
from django.conf import settings

from agents.knowledge.passages import split
from agents.knowledge.terms import rank


def test_no_question_of_the_handbook_shares_an_important_word_with_its_section():
    data = yaml.safe_load(Path(settings.IMPORT_ROOT, "benchmarks/questions/handbook.yaml").read_text("utf-8"))
    sections = [text[span.start : span.end] for text in data["documents"].values() for span in split(text)]
    assert len(data["questions"]) == 50
    for question in data["questions"]:
        (section,) = [section for section in sections if question["evidence"][0] in section]
        assert rank(question["ask"], [section]) == [], question["ask"]
