"""The project's settings on a throwaway data directory. DATABASE_URL and REDIS_URL pass through."""

import atexit
import os
import shutil
import tempfile

os.environ["DATA_DIR"] = tempfile.mkdtemp(prefix="agentchat-tests-")
atexit.register(shutil.rmtree, os.environ["DATA_DIR"], ignore_errors=True)
# Set, though empty, so that a developer's .env cannot point the tests at real data.
for name in ("DATABASE_URL", "REDIS_URL", "ALLOWED_HOSTS", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
    os.environ.setdefault(name, "")
os.environ |= dict.fromkeys(["EMAIL_URL", "TRUSTED_PROXY_COUNT", "PUBLIC_URL", "STORAGE_URL"], "")
os.environ |= dict.fromkeys(["OIDC_ISSUER", "OIDC_SCOPES", "OIDC_ALLOWED_DOMAINS", "OIDC_ALLOWED_GROUPS"], "")
os.environ |= dict.fromkeys(
    ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_TRACES_EXPORTER"], ""
)
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # boto3 must never ask a cloud for credentials
os.environ["PGOPTIONS"] = "-c synchronous_commit=off"  # no test cuts the power

from chatproject.settings import *  # noqa: E402, F403
from chatproject.settings import DATA_DIR, DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, so that server threads and child processes see the same database.
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
