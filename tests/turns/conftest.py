from datetime import timedelta

import pytest
from django.utils import timezone

from conversations.models import Turn


@pytest.fixture
def age_heartbeats():
    """Spares a test the ten seconds after which a silent process counts as dead."""
    return lambda: Turn.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=1))
