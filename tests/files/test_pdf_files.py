from agents.files.pdf.document import MAX_PAGES, NOT_READ
from agents.files.results import Omission
from tests.files.samples import LOGO, PICTURE, cause, pdf, read, words


def test_pages_are_read_in_order_and_a_blank_one_is_passed_over():
    content = read(pdf(words("Café") + LOGO, b"", words("Total: 5 €")))
    assert (content.text, content.omissions) == ("[Page 1]\nCafé\n\n[Page 3]\nTotal: 5 €", [])


def test_a_scan_is_refused_even_with_the_scanners_stamp():
    assert cause(pdf(PICTURE, b"", PICTURE + words("Scanned on a phone"))) == "scan"
    assert cause(pdf(b"0 0 m 9 9 l S")) == "scan"  # letters drawn as shapes
    assert cause(pdf(words("\x01\x03\x04\x05\x06\x07" * 5))) == "scan"
    assert cause(pdf(b"")) == "no_text"


def test_a_scan_with_recognised_text_is_read():
    recognised = b"BT /Font 4 Tf 3 Tr 20 700 Td (%s) Tj ET" % (b"recognised " * 15)
    assert read(pdf(PICTURE + recognised)).text.count("recognised") == 15


def test_scanned_pages_among_others_are_listed_and_marked_in_place():
    content = read(pdf(PICTURE, words("Terms"), PICTURE, PICTURE + words("4")))
    assert content.omissions == [Omission("scanned_pages", "1, 3-4")]
    assert content.text.endswith(f"[Page 2]\nTerms\n\n[Page 3]\n{NOT_READ}\n\n[Page 4]\n{NOT_READ}\n\n4")


def test_what_was_typed_into_a_form_is_read():
    field = b"<</Type /Annot /Subtype /Widget /FT /Tx /T (n) /V (Ada) /F 4 /Rect [90 690 300 715] /DA (/Font 12 Tf)>>"
    form = b"/AcroForm <</Fields [5 0 R] /DR <</Font <</Font 3 0 R>>>>>>"
    assert "Ada" in read(pdf(words("Name:"), extra=field, catalog=form, page_entries=b"/Annots [5 0 R]")).text


def test_a_pdf_that_cannot_be_read_is_refused_with_its_cause():
    lock = b"<</Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s>>>" % (b"ab" * 32, b"cd" * 32)
    assert cause(pdf(words("Secret"), extra=lock, trailer=b"/Encrypt 5 0 R /ID [<01> <01>]")) == "encrypted"
    assert cause(pdf(words("Cut"))[:60]) == "damaged"
    assert cause(pdf(*[b""] * (MAX_PAGES + 1))) == "too_many_pages"
