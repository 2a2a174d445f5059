from tests.sources.steps import linked, listed, searches
from tests.support.claude import event
from tests.support.provider import delta, fails, finish, says

TIDES, FERRY = "https://harbour.example/tides", "https://ferry.example/"


def annotation(url, title, end_index):
    return {"url": url, "title": title, "start_index": 0, "end_index": end_index}


def test_citations_in_every_chunk_get_their_titles_from_the_last(chat, provider, visitor, url):
    lists = {"citations": ["javascript:alert(1)", TIDES, FERRY, "https://bank.example@evil.example/", 7]}
    results = {"search_results": [{"title": "<b>Tides</b>", "url": TIDES}, None]}
    provider.will(says(delta(content="At six") | lists, delta(content=".[1][2]") | lists, delta() | lists | results))
    assert len(chat.ask().of_type("sources")) <= 2
    assert listed(chat) == [(2, "<b>Tides</b>", True), (3, "ferry.example", False)]
    page = visitor.get(url).text
    assert linked(page) == ["Source 2: &lt;b&gt;Tides&lt;/b&gt; (harbour.example)"]
    assert not any(text in page for text in ("javascript:", "evil.example", "<b>"))


def test_search_results_alone_are_numbered_in_their_order(chat, provider):
    provider.will(says("So.[2]", {"choices": [], "search_results": [{"url": FERRY}, {"url": TIDES, "title": "Tides"}]}))
    chat.ask()
    assert listed(chat) == [(2, "Tides", True), (1, "ferry.example", False)]


def test_annotations_are_numbered_after_the_passages(chat, provider, handbook):
    found = [annotation(TIDES, "Tides", 6), annotation(TIDES, "Tides", 9), annotation(FERRY, "Ferry", 0)]
    annotated = delta(annotations=[{"type": "url_citation", "url_citation": each} for each in found])
    provider.will(searches("laptops"), says(annotated, "At six [1]."))
    chat.ask()
    assert listed(chat) == [(1, "it.md", True), (2, "Tides", True), (3, "Ferry", False)]


def test_annotations_of_the_responses_wire(chat, provider, llm):
    llm.api = "responses"
    llm.save()
    streamed, final = ({"type": "url_citation"} | annotation(url, "", 6) for url in (TIDES, FERRY))
    message = {"type": "message", "content": [{"text": "At six.", "annotations": [streamed, final]}]}
    provider.will(
        [
            {"type": "response.output_text.delta", "delta": "At six."},
            {"type": "response.output_text.annotation.added", "annotation": streamed},
            {"type": "response.completed", "response": {"status": "completed", "output": [message]}},
        ]
    )
    assert chat.ask().text == "At six."
    assert listed(chat) == [(1, "harbour.example/tides", True), (2, "ferry.example", True)]


def test_citations_of_anthropics_wire(chat, provider, llm):
    llm.api = "anthropic"
    llm.save()
    cited = [
        {"type": "web_search_result_location", "url": TIDES, "title": "Tides", "cited_text": "Six"},
        {"type": "page_location", "document_title": "No address", "start_page_number": 1},
    ]
    deltas = [
        *({"type": "citations_delta", "citation": each} for each in cited),
        {"type": "text_delta", "text": "Six."},
    ]
    whole = {"type": "text", "text": " Go.", "citations": [{"type": "search_result_location", "source": FERRY}]}
    provider.will(
        [
            event("content_block_start", index=0, content_block={"type": "text", "text": "", "citations": []}),
            *(event("content_block_delta", index=0, delta=each) for each in deltas),
            event("content_block_start", index=1, content_block=whole),
            event("message_delta", delta={"stop_reason": "end_turn"}),
        ]
    )
    assert chat.ask().text == "Six. Go."
    assert listed(chat) == [(1, "Tides", True), (2, "ferry.example", True)]


def test_a_request_that_brought_only_sources_is_tried_again(chat, provider):
    provider.will([delta() | {"citations": [TIDES]}, *finish()], says("Fine [1]."), fails(400, "No more"))
    assert chat.ask().text == "Fine [1]." and listed(chat) == []


def test_a_number_with_two_meanings_is_not_linked(chat, provider, visitor, url):
    provider.will([delta(content="Tides [1]") | {"citations": [TIDES]}, *finish("length")])
    chat.ask()
    provider.will(says(delta(content=" ferry [1]") | {"citations": [FERRY]}))
    chat.carry_on().finish()
    page = visitor.get(url).text
    assert linked(page) == [] and TIDES in page and FERRY in page
