import pytest

from agents.models import KnowledgeBase
from tests.files.conftest import stored_files, upload  # noqa: F401
from tests.knowledge.shelf import shelve
from tests.pages.conftest import url, visit, visitor  # noqa: F401


@pytest.fixture
def handbook(agent, transactional_db):
    base = KnowledgeBase.objects.create(name="handbook", description="HR policies")
    agent.knowledge.add(base)
    shelve(base, "hr/leave.md", "# Leave\n\nParental leave lasts 26 weeks.")
    shelve(base, "travel.md", "# Hotels\n\nA night may cost 120 euros.")
    shelve(base, "it.md", "Laptops are replaced every three years.")
    return base
