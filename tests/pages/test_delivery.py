import re

from django.template.loader import render_to_string


def test_pages_are_compressed_and_allow_no_inline_or_foreign_code(visitor, agent):
    for path in ("/", "/admin/login/", "/api/docs", "/nowhere"):
        headers = visitor.get(path).headers
        assert headers["Content-Encoding"] == "gzip"
        assert "default-src 'self'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]


def test_static_files_are_cached_for_good_only_under_their_own_version(visitor, agent, settings):
    path = re.search(r'src="(/static/v-\w+/js/app.js)"', visitor.get("/").text)[1]
    source = (settings.BASE_DIR / "static/js/app.js").read_text()
    for encoding in ("gzip", "identity"):
        response = visitor.get(path, headers={"Accept-Encoding": encoding})
        assert (response.text, response.headers.get("Content-Encoding", "identity")) == (source, encoding)
        assert "immutable" in response.headers["Cache-Control"]
    assert visitor.get("/static/v-other/js/app.js").headers["Cache-Control"] == "no-store"
    assert visitor.get("/static/js/app.js").text == source
    assert visitor.get("/static/v-other/%2e%2e/manage.py").status_code == 404


def test_the_icon_that_browsers_ask_for_unbidden_is_there(visit):
    assert visit(None).get("/favicon.ico").raise_for_status().text.startswith("<svg")


def test_the_page_for_a_server_fault_needs_neither_request_nor_database():
    assert "Something went wrong" in render_to_string("500.html")
