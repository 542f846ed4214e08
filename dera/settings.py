import os
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import tzlocal

from dera import access, environment, home
from orchestration import paths
from sdd.errors import BadInput

DERA_HOME = home.prepare()
env = environment.read(DERA_HOME / ".env")

SECRET_KEY, VAULT_KEY, ROOT_ID = (env.str(name) for name in home.GENERATED)
if min(len(SECRET_KEY), len(VAULT_KEY)) < 32:
    raise BadInput("A key here is shorter than 32 characters.", "Delete its line to get a new one.", DERA_HOME / ".env")
DEBUG = False

MODE = env.str("DERA_MODE", default="start")
PUBLIC_URL = access.origin(url) if (url := env.str("DERA_PUBLIC_URL", default="")) else ""
PASSWORDS = MODE != "start" or bool(PUBLIC_URL)  # and no sign-in by link
ALLOWED_HOSTS = ["127.0.0.1", "localhost", *env.list("DERA_ALLOWED_HOSTS", default=[])]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(str(urlsplit(PUBLIC_URL).hostname))
elif MODE in {"vps", "portable"}:
    ALLOWED_HOSTS.append("*")  # With a login in front of everything, a name that points here gains nobody anything.
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
if PUBLIC_URL.startswith("https:"):
    globals().update(access.behind_tls(PUBLIC_URL))

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "dashboard.accounts.EmailBackend" if PASSWORDS else "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
AXES_FAILURE_LIMIT, AXES_COOLOFF_TIME = 5, timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = ["username", ["username", "ip_address"]]  # Behind a proxy, all have one address.
AXES_RESET_ON_SUCCESS, AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = True, False
AXES_USERNAME_CALLABLE, AXES_LOCKOUT_CALLABLE = "dashboard.accounts.who_tries", "dashboard.accounts.locked_out"
AXES_DISABLE_ACCESS_LOG, AXES_VERBOSE, AXES_ENABLE_ADMIN = True, False, False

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
    "axes",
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
    "axes.middleware.AxesMiddleware",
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
SESSION_COOKIE_NAME = f"dera-{ROOT_ID}"
CSRF_COOKIE_NAME = f"{SESSION_COOKIE_NAME}-csrf"
UNFOLD = {
    "SITE_TITLE": "Dera",
    "SITE_HEADER": "Dera",
    "SITE_SYMBOL": "account_tree",
    "SHOW_HISTORY": False,  # The audit trail has it.
    "LOGIN": {"form": "dashboard.account_forms.Login"},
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

DERA_URL = env.str("DERA_SERVER_URL", default="") or PUBLIC_URL  # The launcher tells its children.
KB_MODEL = env.str("DERA_KB_MODEL", default="") or "Xenova/all-MiniLM-L6-v2"
KB_RULE_CACHE = env.str("KF_RULE_CACHE_DIR", default="") or DERA_HOME / "tools/secret-rules"
LLAMACPP_URL = env.str("LLAMACPP_URL", default="http://127.0.0.1:8082")
TELEGRAM_API = env.str("DERA_TELEGRAM_API", default="https://api.telegram.org")

GIT_URL = env.str("DERA_GIT_URL", default="")  # through which machines pass commits
JOINED, CONFINES = env.bool("DERA_JOINED", default=False), env.bool("DERA_CONFINES", default=True)  # by `dera worker`
SLOTS = env.whole_number("DERA_SLOTS", 8 if GIT_URL else 64, 0, 120)
LEASE_SECONDS = env.whole_number("DERA_LEASE_SECONDS", 60, 6, 3600)
DRAIN_SECONDS = env.whole_number("DERA_DRAIN_SECONDS", 600, 0, 86400) if JOINED else 0

URL_FILES = ["DATABASE_URL_FILE", "REDIS_URL_FILE", "DERA_GIT_URL_FILE"]
SOCKET_FOLDER = home.socket_folder(DERA_HOME)
DERA_PRIVATE_PATHS = [SOCKET_FOLDER]  # hidden from agents, like the runtime root
DERA_PRIVATE_PATHS += [Path("/run/secrets"), *(Path(file) for file in map(os.environ.get, URL_FILES) if file)]

WAL_BYTES = 4_000_000
DATABASES: dict[str, Any] = {
    "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": str(DERA_HOME / "data/dera.sqlite3")}
}
if env.str("DATABASE_URL", default=""):
    DATABASES["default"] = env.database("DATABASE_URL")
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A deferred transaction that reads and then writes fails at once under contention; an immediate one waits.
    # The launcher turns WAL on, once it knows that the file is Dera's, and orchestration.wal empties the log.
    PRAGMAS = f"PRAGMA synchronous=NORMAL; PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit={WAL_BYTES}"
    DATABASES["default"]["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": PRAGMAS}
    DERA_PRIVATE_PATHS += [Path(DATABASES["default"]["NAME"] + suffix) for suffix in ("", "-wal", "-shm")]
else:
    # A machine that is cut off inside a transaction must not keep its locks, nor wait for ever.
    PATIENCE: dict[str, Any] = {
        "connect_timeout": 10,
        "tcp_user_timeout": LEASE_SECONDS * 1000,
        "keepalives_idle": LEASE_SECONDS,
    }
    PATIENCE["options"] = f"-c idle_in_transaction_session_timeout={LEASE_SECONDS}s"
    DATABASES["default"]["OPTIONS"] = PATIENCE | DATABASES["default"].get("OPTIONS", {})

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
CELERY_TASK_DEFAULT_QUEUE = f"dera.{ROOT_ID}"
CELERY_WORKER_REDIRECT_STDOUTS = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_TRANSPORT_OPTIONS = {"max_retries": 0, "socket_connect_timeout": 5}

JSON_LOGS = env.str("DERA_LOG_FORMAT", default="").lower() == "json"
LOG_FORMATS = {
    "text": {"format": "%(asctime)s %(levelname)s %(message)s"},
    "json": {
        "()": "pythonjsonlogger.json.JsonFormatter",
        "fmt": "%(levelname)s %(name)s %(message)s",
        "timestamp": True,
        "rename_fields": {"levelname": "level", "name": "logger"},
    },
}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"usual": LOG_FORMATS["json" if JSON_LOGS else "text"]},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "usual"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "orchestration.tasks": {"level": "INFO"}},
}
