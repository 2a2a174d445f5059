from base64 import b64encode
from email.message import EmailMessage

from tests.files.office_samples import lines, omissions, paragraph, word_xml
from tests.files.samples import cause, png


def mail(subject="Offer", text="Hello"):
    message = EmailMessage()
    message["Subject"], message["From"] = subject, "Zoë <zoe@example.org>"
    message.set_content(text)
    return message


def shown(message):
    return lines(bytes(message), ".eml")


def test_headers_and_text_are_decoded_as_mail_programs_mean_them():
    name = "朱镕基".encode("gbk")  # which is not in GB2312, with a character split between two words
    words = b"\r\n ".join(b"=?gb2312?B?%s?=" % b64encode(half) for half in (name[:3], name[3:]))
    data = (
        b"Subject: Re: %s\r\nFrom: %s <a@example.org>\r\nTo: =?iso-8859-1?Q?Jos=E9?= <b@example.org>\r\n"
        b"Received: by a server\r\nContent-Type: text/plain; charset=gb2312\r\n\r\n%s"
    ) % (words, name, name)
    assert lines(data, ".eml") == ["# Re: 朱镕基", "From: 朱镕基 <a@example.org>", "To: José <b@example.org>", "朱镕基"]


def test_of_two_forms_the_richer_is_read_unless_it_has_no_words():
    message = mail(text="See the HTML")
    message.add_alternative("<table><tr><td>Rope<td>40</table><img src='cid:logo'>", subtype="html")
    message.get_payload(1).add_related(png(), "image", "png", cid="<logo>")
    assert shown(message) == ["# Offer", "From: Zoë <zoe@example.org>", "| Rope | 40 |", "[picture, not read]"]
    assert omissions(bytes(message), ".eml") == {"pictures": "1"}
    poster = mail(text="Sale on Friday")
    poster.add_alternative("<a href='https://example.org'><img src='poster.png'></a>", subtype="html")
    assert shown(poster)[-1] == "Sale on Friday"


def test_an_invitation_has_its_time():
    message = mail()
    message.add_alternative("DTSTART:20240105T090000Z", subtype="calendar")
    assert shown(message)[2] == "Hello" and shown(message)[-1] == "DTSTART:20240105T090000Z"


def test_attachments_are_read_or_named():
    message = mail()
    terms = word_xml(paragraph("Net 30") + paragraph("<w:r><w:drawing><a:blip/></w:drawing></w:r>"))
    message.add_attachment(terms, "application", "octet-stream", filename="条款.docx")
    message.add_attachment("Łódź", charset="iso-8859-2", filename="city.txt")
    message.add_attachment(png(), "image", "png", filename="photo.png")
    message.add_attachment(b"PK\x03\x04 cut", "application", "zip", filename="all.zip")
    message.add_attachment(b"\x30\x82", "application", "pkcs7-signature", filename="smime.p7s")
    assert shown(message)[2:] == [
        "Hello",
        *("# Attached file: 条款.docx", "Net 30", "[picture, not read]"),
        *("# Attached file: city.txt", "Łódź"),
        *("[file, not read: photo.png]", "[file, not read: all.zip]"),
    ]
    assert omissions(bytes(message), ".eml") == {"pictures": "1", "embedded_files": "photo.png, all.zip"}


def test_an_attached_table_is_read_as_text_however_long():
    message = mail()
    message.add_attachment("Item,Price\n" + "Rope,40\n" * 3000 + "Sails,75\n", subtype="csv", filename="prices.csv")
    assert "Sails" in lines(bytes(message), ".eml", for_chat=True)[-1]


def test_a_forwarded_mail_is_read_with_its_own_headers():
    message = mail("Fwd")
    message.add_attachment(mail("Prices", "Rope is 40"))
    packed = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
    packed += b64encode(bytes(mail("Prices", "Rope is 40")))
    expected = ["# Attached mail: Prices", "From: Zoë <zoe@example.org>", "Rope is 40"]
    assert shown(message)[3:] == lines(packed, ".eml") == expected


def test_a_space_after_the_transfer_encoding_is_ignored():
    assert lines(b"Subject: Hi\nContent-Transfer-Encoding: base64 \n\nUm9wZQ==", ".eml") == ["# Hi", "Rope"]


def test_flowed_lines_are_joined():
    data = b"Content-Type: text/plain; format=flowed\n\nIt takes \nfive days.\n> Is it \n> soon? \nYes\n-- \nAnn"
    assert lines(data, ".eml") == ["It takes five days.", "> Is it soon?", "Yes", "--", "Ann"]


def test_a_page_saved_as_one_file_gives_only_its_text():
    page = EmailMessage()
    page.set_content("<h1>Rules</h1>", subtype="html")
    page.add_related("p { color: red }", subtype="css", headers=["Content-Location: https://example.org/a.css"])
    assert lines(bytes(page), ".mhtml") == ["# Rules"]


def test_what_is_no_readable_mail_is_refused():
    assert cause(b"Subject: Hi\nContent-Type: application/pkcs7-mime\n\nMIAG", ".eml") == "encrypted"


def test_a_mail_without_headers_is_read_as_text():
    assert lines(b"Just some words", ".eml") == ["Just some words"]


def test_a_broken_header_does_not_end_the_headers():
    data = b"Received: by a\r\nserver of ours\r\nSubject : Hi\r\nContent-Transfer-Encoding: base64\r\n\r\nODA="
    assert lines(data, ".eml") == ["# Hi", "80"]


def test_a_guess_at_the_encoding_of_an_attached_file_is_told():
    message = mail()
    message.add_attachment("Käse aus Köln, süß".encode("cp1252"), "application", "octet-stream", filename="a.txt")
    assert omissions(bytes(message), ".eml") == {"guessed_encodings": "cp1252 (a.txt)"}


def test_a_text_that_follows_the_headers_at_once_is_not_taken_for_headers():
    assert lines(b"From: a\nWe pay 80.\nSubject: old\n", ".eml") == ["From: a", "We pay 80.", "Subject: old"]


def test_figures_survive_the_ways_in_which_servers_pass_mail_on():
    padded = b"From: a\nContent-Transfer-Encoding: quoted-printable\n\n1= \n00"
    assert lines(padded, ".eml")[-1] == lines(padded.replace(b"\n", b"\r"), ".eml")[-1] == "100"
    assert lines(b"Content-Type: text/plain; charset=unicode-1-1-utf-7\n\n+AKM-5", ".eml") == ["£5"]


def test_a_mail_that_was_cut_short_says_so():
    message = mail()
    message.add_attachment("1\n" * 200, filename="a.txt")
    assert omissions(bytes(message), ".eml") == {}
    assert omissions(bytes(message)[:-200], ".eml") == {"missing_end": ""}
