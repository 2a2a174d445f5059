"""Settings. Each variable read here is described in docs/configuration.md."""

import hashlib
import os
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
from django.core.exceptions import ImproperlyConfigured

from chatproject.core.data_dir import generated_key, private_file
from chatproject.core.environment import Environment
from chatproject.core.storage_url import bucket_options

PACKAGE_DIR = Path(__file__).resolve().parent
IMPORT_ROOT = PACKAGE_DIR.parent  # child processes start here, so that they find our packages in a checkout too
IS_CHECKOUT = (IMPORT_ROOT / "manage.py").exists()
# A wheel carries templates/, static/ and docs/ inside the package.
BASE_DIR = IMPORT_ROOT if IS_CHECKOUT else PACKAGE_DIR
if IS_CHECKOUT:  # holds the commands that installing a wheel would provide
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(BASE_DIR / "scripts" / "bin")])

env = Environment()
env.read_file((BASE_DIR if IS_CHECKOUT else Path.cwd()) / ".env")

DEFAULT_DATA_DIR = BASE_DIR / "data" if IS_CHECKOUT else platformdirs.user_data_path("agentchat")
DATA_DIR = Path(env.text("DATA_DIR") or DEFAULT_DATA_DIR).expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

IS_SECRET_KEY_GENERATED = not env.text("SECRET_KEY")
SECRET_KEY = env.text("SECRET_KEY") or generated_key(DATA_DIR / "secret.key", size_bytes=48)
ENCRYPTION_KEYS = env.items("ENCRYPTION_KEYS")
ENCRYPTION_KEY_FILE = DATA_DIR / "encryption.key"
if not ENCRYPTION_KEYS:
    generated_key(ENCRYPTION_KEY_FILE, size_bytes=32)
DEBUG = env.bool("DEBUG", False)
METRICS_TOKEN = env.text("METRICS_TOKEN")
TRACE_EXPORTERS = env.trace_exporters()
_captured = env.text("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").lower()
TRACE_CONTENT = _captured in ("true", "span_only", "span_and_event")

ALLOWED_HOSTS = env.items("ALLOWED_HOSTS") or ["localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = env.items("CSRF_TRUSTED_ORIGINS")
if PUBLIC_URL := env.origin("PUBLIC_URL"):
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS.append(PUBLIC_URL)
_is_https = PUBLIC_URL.startswith("https:")  # `serve` speaks plain HTTP, so a proxy stands before it
TRUSTED_PROXY_COUNT = env.number("TRUSTED_PROXY_COUNT", int(_is_https))
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if TRUSTED_PROXY_COUNT else None
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _is_https
SECURE_REDIRECT_EXEMPT = [r"^api/(chat/health|chat/ready|metrics)$"]  # asked of each process directly
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _is_https else 0
# HSTS for subdomains and its preload list would bind sites that are not ours to decide for.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

INSTALLED_APPS = [
    "chatproject",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "chatproject.accounts",
    "agents",
    "conversations",
    "conversations.evals",
    "chatproject.admin.apps.AdminConfig",  # Django's admin, on a site that guards hidden fields
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "ninja",
    *env.modules("EXTRA_APPS"),
]

# Every entry must be async-capable: a sync-only one stalls streams.
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "chatproject.serving.assets.StaticFiles",
    "chatproject.serving.assets.CompressedPages",
    "csp.middleware.CSPMiddleware",
    "conversations.api.middleware.json_errors",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "conversations.pages.language.chosen_language",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "conversations.audit.middleware.acting_user",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

# In place of MIDDLEWARE, for calls to the chat APIs that bring no cookie.
API_MIDDLEWARE = [
    "conversations.api.middleware.json_errors",
    "conversations.api.middleware.without_cookies",
    "conversations.audit.middleware.acting_user",
]

# No inline script or style, and nothing from another origin: even a remote image could carry a chat away.
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

CSRF_FAILURE_VIEW = "conversations.pages.http.csrf_failure"  # gives a chat's form its text back

ROOT_URLCONF = "chatproject.urls"
ASGI_APPLICATION = "chatproject.asgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    },
]

if env.text("DATABASE_URL"):
    DATABASES = {"default": env.database("DATABASE_URL")}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": private_file(DATA_DIR / "db.sqlite3")}}

DATABASE_OPTIONS = {
    # IMMEDIATE makes a second writer wait instead of fail. FULL keeps a tool call's record through a power cut.
    "django.db.backends.sqlite3": {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    },
    "django.db.backends.postgresql": {
        "pool": {"min_size": 1, "max_size": env.number("DATABASE_POOL_SIZE", 16, least=1), "timeout": 10},
        "connect_timeout": 5,
    },
}
_database = DATABASES["default"]
_database["OPTIONS"] = DATABASE_OPTIONS.get(_database["ENGINE"], {}) | _database.get("OPTIONS", {})
_database["CONN_HEALTH_CHECKS"] = True  # pooled connections are dead after PostgreSQL restarts
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Holds the counts of failed logins. At Django's 300 entries, guesses at other names would push one out.
_cache: dict[str, object] = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "max_entries": 50_000}
CACHES = {"default": _cache}

REDIS_URL = env.text("REDIS_URL")
if REDIS_URL:
    # Installations that share a Redis must not hear one another.
    _redis_prefix = f"agentchat-{hashlib.sha256(SECRET_KEY.encode()).hexdigest()[:8]}"
    CHANNEL_LAYERS = {
        "default": {
            "BACKEND": "channels_redis.core.RedisChannelLayer",
            "CONFIG": {
                # redis-py's default read timeout is no longer than the layer's blocking read, and would end it.
                "hosts": [{"address": REDIS_URL, "socket_timeout": 15}],
                "prefix": _redis_prefix,
                "capacity": 1000,
                "expiry": 10,
                "group_expiry": 10,
            },
        }
    }
    _cache |= {
        "BACKEND": "chatproject.accounts.cache.RedisOrLocalCache",
        "LOCATION": REDIS_URL,
        "KEY_PREFIX": _redis_prefix,
        "OPTIONS": {"socket_connect_timeout": 1, "socket_timeout": 1},
    }

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"
AUTHENTICATION_BACKENDS = ["chatproject.accounts.backends.People"]
ALLAUTH_TRUSTED_PROXY_COUNT = TRUSTED_PROXY_COUNT
ACCOUNT_ADAPTER = "chatproject.accounts.adapter.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_RATE_LIMITS = {
    "login": None,  # it counts successes too, and a whole office can share an address
    "login_failed": "20/m/ip,5/5m/key",
    "login_from_known_browser": "10/5m/key",
    "reset_password": "20/m/ip,3/15m/key",
}

SOCIALACCOUNT_ADAPTER = "chatproject.accounts.oidc.SocialAdapter"
OIDC_ISSUER = env.text("OIDC_ISSUER")
OIDC_CLIENT_ID = env.str("OIDC_CLIENT_ID").strip() if OIDC_ISSUER else ""
OIDC_CLIENT_SECRET = env.text("OIDC_CLIENT_SECRET")
OIDC_SCOPES = env.text("OIDC_SCOPES").replace(",", " ").split()
OIDC_ALLOWED_DOMAINS = env.items("OIDC_ALLOWED_DOMAINS")
OIDC_ALLOWED_GROUPS = env.items("OIDC_ALLOWED_GROUPS")
OIDC_TRUSTED_CLAIMS = env.items("OIDC_TRUSTED_CLAIMS")
if set(OIDC_TRUSTED_CLAIMS) - {"preferred_username", "email"}:
    raise ImproperlyConfigured("OIDC_TRUSTED_CLAIMS takes preferred_username, email or both.")
OIDC_GROUPS_CLAIM = env.text("OIDC_GROUPS_CLAIM", "groups")
OIDC_BUTTON_LABEL = env.text("OIDC_BUTTON_LABEL")

EMAIL_URL = env.text("EMAIL_URL")
if EMAIL_URL:
    vars().update(env.email_url_config(EMAIL_URL))
DEFAULT_FROM_EMAIL = env.text("DEFAULT_FROM_EMAIL", "agentchat@localhost")
EMAIL_TIMEOUT = 10

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]  # each in its own words, for those who read no other
FILES_LANGUAGE = env.text("FILES_LANGUAGE", "en")  # tells which older encoding to expect of a text file
LOCALE_PATHS = [PACKAGE_DIR / "locale"]  # the admin's scripts read no other app's catalogue
TIME_ZONE = env.text("TIME_ZONE", "UTC")

STATIC_URL = "static/"
STATICFILES_DIRS = [BASE_DIR / "static"]
SERVESTATIC_USE_FINDERS = True  # no collectstatic step
BUCKET = bucket_options(env.text("STORAGE_URL"))
_files = "chatproject.core.bucket.Bucket" if BUCKET else "django.core.files.storage.FileSystemStorage"
STORAGES = {
    "default": {"BACKEND": _files, "OPTIONS": BUCKET},
    "staticfiles": {"BACKEND": "chatproject.serving.assets.VersionedStorage"},
}
MEDIA_ROOT = DATA_DIR / "uploads"
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        # The SDK logs URLs and raw server output, which can hold secrets. Our adapter reports its failures.
        "mcp": {"level": "CRITICAL"},
    },
}

# Limits. The reason for each number is in docs/configuration.md.
MAX_REQUEST_BYTES = env.number("MAX_REQUEST_BYTES", 55 * 2**20, least=1)
MAX_UPLOAD_BYTES = env.number("MAX_UPLOAD_BYTES", 50 * 2**20, least=1)
DATA_UPLOAD_MAX_MEMORY_SIZE = 7 * 10**6  # the longest message, with every character as a JSON escape
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000  # the admin's page of a service with the most tools, at four fields each
DATA_UPLOAD_MAX_NUMBER_FILES = 500  # for a knowledge base, from a browser without JavaScript. Each is held open
MAX_MESSAGE_CHARS = env.number("MAX_MESSAGE_CHARS", 500_000)
MAX_REPLY_CHARS = env.number("MAX_REPLY_CHARS", 2_000_000, least=1)
MAX_TURN_SECONDS = env.number("MAX_TURN_SECONDS", 3600)
MAX_CALLS_PER_ROUND = env.number("MAX_CALLS_PER_ROUND", 64, least=1)
MAX_READERS_PER_USER = env.number("MAX_READERS_PER_USER", 40)
MAX_RUNNING_TURNS_PER_USER = env.number("MAX_RUNNING_TURNS_PER_USER", 20)
MAX_TURNS_PER_MINUTE = env.number("MAX_TURNS_PER_MINUTE", 120)
MAX_WEBHOOK_BYTES = env.number("MAX_WEBHOOK_BYTES", 256 * 2**10, least=1)
MAX_WEBHOOKS_PER_MINUTE = env.number("MAX_WEBHOOKS_PER_MINUTE", 60)
SCHEDULES_PER_USER = env.number("SCHEDULES_PER_USER", 10)
SHUTDOWN_GRACE_SECONDS = env.number("SHUTDOWN_GRACE_SECONDS", 15)

RETENTION_DAYS = env.number("RETENTION_DAYS", 0)  # 0 keeps chats for good
AUDIT_RETENTION_DAYS = env.number("AUDIT_RETENTION_DAYS", 0)

MCP_MAX_CONNECTIONS = env.number("MCP_MAX_CONNECTIONS", 50, least=1)
MCP_IDLE_SECONDS = env.number("MCP_IDLE_SECONDS", 600)

LOCAL_MODEL = env.text("LOCAL_MODEL")
