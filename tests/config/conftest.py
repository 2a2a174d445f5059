import io
import json

import pytest
from django.core.management import call_command


@pytest.fixture
def load(db, tmp_path):
    """Runs load_config on YAML text or a dict, and returns its stderr."""

    def run(config):
        path, stderr = tmp_path / "config.yaml", io.StringIO()
        path.write_text(config if isinstance(config, str) else json.dumps(config, indent=1), encoding="utf-8")
        call_command("load_config", path, stdout=io.StringIO(), stderr=stderr)
        return stderr.getvalue()

    return run


@pytest.fixture
def dump(db):
    def run():
        stdout = io.StringIO()
        call_command("dump_config", stdout=stdout)
        return stdout.getvalue()

    return run
