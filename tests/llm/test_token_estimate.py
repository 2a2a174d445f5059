import json

import pytest

from agents.runtime.tokens import estimate_tokens, token_share

PROSE = "The harbour office opens at seven, and the pilots leave as soon as the tide has turned. " * 5
CODE = "def total(rows: list[Row]) -> int:\n    return sum(row.cents for row in rows if not row.is_void)\n" * 5
IDS = json.dumps([{"id": f"{n * 7919:08x}-{n * 104729:08x}", "n": n * 37} for n in range(20)])
NUMBERS = "\n".join(f"{n * 37},{n * 1.07:.2f},{n % 7}" for n in range(40))
CHINESE = "港务局七点开门，潮水一转，引航员就出发。" * 5
RUSSIAN = "Управление порта открывается в семь, и лоцманы выходят с приливом. " * 5


@pytest.mark.parametrize(
    ("text", "tokens"),
    [(PROSE, 96), (CODE, 145), (IDS, 577), (NUMBERS, 477), (CHINESE, 125), (RUSSIAN, 156)],
    ids=["prose", "code", "ids", "numbers", "chinese", "russian"],
)
def test_the_estimate_is_near_the_highest_count_of_real_tokenizers(text, tokens):
    """Those of OpenAI (o200k), DeepSeek, Mistral (Tekken) and the starter model."""
    assert 0.9 * tokens <= estimate_tokens(text) <= 1.2 * tokens


def test_a_stream_counts_the_same_however_it_is_split():
    text = CODE + CHINESE
    assert sum(map(token_share, text)) == pytest.approx(token_share(text))
