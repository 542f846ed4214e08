import hashlib
from pathlib import Path
from zoneinfo import ZoneInfo

import environ
import tzlocal

from dera import home
from orchestration import paths

DERA_HOME = home.prepare()
env = environ.Env()
env.read_env(DERA_HOME / ".env", overwrite=True)  # The shell's DATABASE_URL is often another project's.

SECRET_KEY = env.str("DERA_SECRET_KEY")
DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", *env.list("DERA_ALLOWED_HOSTS", default=[])]
ROOT_URLCONF = "dera.urls"
ASGI_APPLICATION = "dera.asgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("pt-br", "Português (Brasil)")]
LOCALE_PATHS = [paths.ROOT / "dashboard/locale"]
try:
    TIME_ZONE = ZoneInfo(tzlocal.get_localzone_name() or "UTC").key
except (KeyError, ValueError):  # The machine's zone has no name, or two.
    TIME_ZONE = "UTC"

INSTALLED_APPS = [
    "unfold",
    "django.contrib.admin.apps.SimpleAdminConfig",  # urls.py finds the pages, so only the web server loads them
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "sdd",
    "kb",
    "orchestration",
    "dashboard",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [paths.TEMPLATES],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
LOCAL_MEMORY = "django.core.cache.backends.locmem.LocMemCache"
CACHES = {
    "default": {"BACKEND": LOCAL_MEMORY},
    "pages": {"BACKEND": LOCAL_MEMORY, "LOCATION": "pages", "OPTIONS": {"MAX_ENTRIES": 12}},
}
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "home"
# Browsers share cookies between the ports of one host.
SESSION_COOKIE_NAME = f"dera-{hashlib.sha256(bytes(DERA_HOME)).hexdigest()[:8]}"
CSRF_COOKIE_NAME = f"{SESSION_COOKIE_NAME}-csrf"
UNFOLD = {
    "SITE_TITLE": "Dera",
    "SITE_HEADER": "Dera",
    "SITE_SYMBOL": "account_tree",
    "SHOW_HISTORY": False,  # The audit trail has it.
    "SHOW_LANGUAGES": True,
    "STYLES": ["/static/dashboard/parts.css"],
    "SIDEBAR": {"navigation": "dashboard.admin.navigation.sidebar"},
}
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "dashboard.api.auth.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["dashboard.api.auth.Scoped"],
    "DEFAULT_THROTTLE_CLASSES": ["dashboard.api.auth.CallerThrottle"],
    "DEFAULT_THROTTLE_RATES": {"caller": env.str("DERA_API_RATE", default="1200/min")},
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["dashboard.api.plumbing.JsonParser"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "dashboard.api.plumbing.Pages",
    "DEFAULT_SCHEMA_CLASS": "dashboard.api.schema.Schema",
    "EXCEPTION_HANDLER": "dashboard.api.errors.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Dera",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api(/v1)?",
    "SERVE_PERMISSIONS": REST_FRAMEWORK["DEFAULT_PERMISSION_CLASSES"],
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {
        "WorkStatus": "sdd.models.Status",
        "RunStatus": "orchestration.models.Session.Status",
        "Phase": "sdd.models.Phase",
        "EntryStatus": "kb.models.Entry.Status",
        "DecidedStatus": "kb.models.Decided.Status",
    },
}

DERA_URL = env.str("DERA_SERVER_URL", default="")  # The launcher tells its children.
KB_MODEL = env.str("DERA_KB_MODEL", default="") or "Xenova/all-MiniLM-L6-v2"
KB_RULE_CACHE = env.str("KF_RULE_CACHE_DIR", default="") or DERA_HOME / "tools/secret-rules"
LLAMACPP_URL = env.str("LLAMACPP_URL", default="http://127.0.0.1:8082")

SOCKET_FOLDER = home.socket_folder(DERA_HOME)
DERA_PRIVATE_PATHS = [SOCKET_FOLDER]  # hidden from agents, like the runtime root

WAL_BYTES = 4_000_000
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": str(DERA_HOME / "data/dera.sqlite3")}}
if env.str("DATABASE_URL", default=""):
    DATABASES["default"] = env.db_url("DATABASE_URL")
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A deferred transaction that reads and then writes fails at once under contention; an immediate one waits.
    # The launcher turns WAL on, once it knows that the file is Dera's, and orchestration.wal empties the log.
    PRAGMAS = f"PRAGMA synchronous=NORMAL; PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit={WAL_BYTES}"
    DATABASES["default"]["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": PRAGMAS}  # type: ignore[assignment]
    DERA_PRIVATE_PATHS += [Path(DATABASES["default"]["NAME"] + suffix) for suffix in ("", "-wal", "-shm")]

REDIS_SOCKET = None if env.str("REDIS_URL", default="") else SOCKET_FOLDER / "redis.sock"
REDIS_URL = f"unix://{REDIS_SOCKET}" if REDIS_SOCKET else env.str("REDIS_URL")
CHANNEL_LAYERS = {
    "default": {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [REDIS_URL]}}
}

DERA_CELERY_APP = "dera.celery.app"
CELERY_BROKER_URL = REDIS_URL.replace("unix://", "redis+socket://", 1)
# A message is acknowledged when it is taken. Leases and the reconciler recover work; redelivery would run it twice.
CELERY_TASK_ACKS_LATE = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_DEFAULT_QUEUE = "dera"
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_TRANSPORT_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 5}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "loggers": {"django": {"handlers": ["stderr"], "level": "ERROR", "propagate": False}},
}
