import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.base import ContentFile
from django.core.files.uploadedfile import SimpleUploadedFile

from agents.files import isolation
from agents.files.results import Unreadable
from chatproject.core.refusals import OverLimit, Refusal, TooLarge
from conversations.chats.uploads import store_upload
from tests.files import samples
from tests.files.office_samples import run, word_xml
from tests.files.samples import pdf, words
from tests.support.provider import says


def store(user, data, name="file"):
    return store_upload(user, SimpleUploadedFile(name, data), True)


def test_an_xml_bomb_is_refused_and_an_entity_reads_no_file(owner, tmp_path):
    levels = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    with pytest.raises(Refusal, match="damaged"):
        store(owner, word_xml(f"<w:p>{run('&e10;')}</w:p>", f'<!DOCTYPE d [<!ENTITY e0 "ha">{levels}]>'))
    (private := tmp_path / "private").write_text("private")
    with pytest.raises(Refusal):
        store(owner, word_xml(f"<w:p>{run('&e;')}</w:p>", f'<!DOCTYPE d [<!ENTITY e SYSTEM "{private.as_uri()}">]>'))


@pytest.mark.skipif(sys.platform != "linux", reason="the memory limit is set on Linux")
def test_a_file_that_needs_too_much_memory_is_refused_for_that_alone(owner, monkeypatch):
    monkeypatch.setattr(isolation, "READ_SECONDS", 600)
    packer = zlib.compressobj()
    start, megabyte = (packer.compress(data) + packer.flush(zlib.Z_FULL_FLUSH) for data in (words("Hi"), b" " * 2**20))
    monkeypatch.setattr(samples, "compress", lambda _: start + megabyte * 900)
    with pytest.raises(TooLarge, match="too large or complex"):
        store(owner, pdf(b""))


def test_a_file_that_takes_too_long_is_refused(owner, monkeypatch):
    monkeypatch.setattr(isolation, "READ_SECONDS", 0.001)
    with pytest.raises(TooLarge, match=r"“slow\.pdf” is too large or complex"):
        store(owner, pdf(words("Hello")), "slow.pdf")


def test_one_process_reads_a_row_of_files_and_a_file_that_ends_it_fails_alone(monkeypatch):
    processes = []

    def start(*arguments, **options):
        processes.append(popen(*arguments, **options))
        return processes[-1]

    class Fatal(ContentFile):
        def chunks(self):
            processes[-1].kill()
            yield from super().chunks()

    popen = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", start)
    with isolation.Reader() as reader:
        assert reader.read(ContentFile(b"one")).text == "one"
        with pytest.raises(Unreadable, match="damaged"):
            reader.read(ContentFile(b"%PDF-cut"))
        assert reader.read(ContentFile(b"two")).text == "two" and len(processes) == 1
        with pytest.raises(Unreadable, match="too_complex"):
            reader.read(Fatal(b"x" * 200_000))
        assert reader.read(ContentFile(b"three")).text == "three"
    assert [process.returncode is None for process in processes] == [False, False]


def test_one_users_slow_file_holds_up_neither_replies_nor_other_users(
    upload, chat, provider, owner, stranger, gate, monkeypatch
):
    def slow_reader(reader, file, **options):
        if file.name == "slow.txt":
            reading.set()
            gate.wait(60)
        return read(reader, file, **options)

    reading, read = threading.Event(), isolation.Reader.read
    monkeypatch.setattr(isolation.Reader, "read", slow_reader)
    monkeypatch.setattr(isolation, "WAIT_SECONDS", 0.01)
    provider.will(says("Still here"))
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(upload, "slow.txt", b"slow")
        assert reading.wait(60)
        assert chat.ask().text == "Still here"
        assert store(stranger, b"quick").text == "quick"
        with pytest.raises(OverLimit):
            store(owner, b"second")
        gate.set()
        assert slow.result().status_code == 201
