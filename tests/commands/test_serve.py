import socket

import pytest
from cryptography.fernet import Fernet

from agents.models import KeyCheck
from tests.support.servers import manage

pytestmark = pytest.mark.django_db(transaction=True)


def assert_refused(done, cause):
    assert done.returncode == 1
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_refused(manage("serve", "--port", taken.getsockname()[1]), "Cannot listen on 127.0.0.1")


def test_another_encryption_key_is_refused():
    KeyCheck.verify()
    assert_refused(manage("serve", ENCRYPTION_KEYS=Fernet.generate_key().decode()), "encrypted with another key")


def test_a_new_data_directory_is_private_and_needs_migrating(tmp_path):
    data = tmp_path / "new" / "data"
    assert_refused(manage("serve", DATA_DIR=data, DATABASE_URL=""), "migrate")
    assert data.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in data.iterdir() if path.is_file()} == {0o600}
