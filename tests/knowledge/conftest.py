import pytest

from agents.models import KnowledgeBase
from tests.admin.conftest import staff, staff_with  # noqa: F401
from tests.config.conftest import dump, load  # noqa: F401
from tests.knowledge.files import without_reader_process


@pytest.fixture
def handbook(transactional_db, settings, tmp_path, monkeypatch):
    """An empty base, whose files are stored apart from other tests' and read in this process."""
    settings.MEDIA_ROOT = tmp_path / "uploads"
    without_reader_process(monkeypatch)
    return KnowledgeBase.objects.create(name="handbook", description="HR policies")
