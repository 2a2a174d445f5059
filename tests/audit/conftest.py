from tests.accounts.conftest import fresh_counts, issuer
from tests.admin.conftest import remote, root, staff, staff_with
from tests.config.conftest import load
from tests.knowledge.conftest import handbook
from tests.turns.conftest import age_heartbeats

__all__ = ["age_heartbeats", "fresh_counts", "handbook", "issuer", "load", "remote", "root", "staff", "staff_with"]
