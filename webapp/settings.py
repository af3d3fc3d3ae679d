"""Django's settings. Everything that differs between installations comes from the environment."""

import ipaddress

import dj_database_url
from django.conf.locale import LANG_INFO
from django.utils.translation import to_language

from webapp.api.settings import API_APPS, REST_FRAMEWORK, SPECTACULAR_SETTINGS  # noqa: F401
from webapp.core import config, paths
from webapp.core.config import BEHIND_TLS_PROXY, get_env_list
from webapp.core.csp import DEFAULT_POLICY
from webapp.monitoring.logs import LOGGING  # noqa: F401

SECRET_KEY = config.get_secret_key()
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *get_env_list("S2S_HOSTS")]

SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if BEHIND_TLS_PROXY else None
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = BEHIND_TLS_PROXY
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if BEHIND_TLS_PROXY else 0
SECURE_CSP = DEFAULT_POLICY
# These checks ask for HSTS on all subdomains, which could block unrelated HTTP sites there for a year.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "webapp.hosts",
    "webapp.catalogue",
    "webapp.imports",
    "webapp.learning",
    "webapp.training",
    "webapp.index",
    "webapp.search",
    "webapp.insights",
    "webapp.storefront",
    "webapp.api",
    "webapp.accounts",
    "webapp.dashboard",
    *API_APPS,
]

MIDDLEWARE = [
    "webapp.health.health_check_middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "webapp.monitoring.middleware.record_requests",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "webapp.core.middleware.limit_request_size",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "webapp.urls"
WSGI_APPLICATION = "webapp.wsgi.application"
CSRF_FAILURE_VIEW = "webapp.core.errors.handle_csrf_failure"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [paths.get_resource_directory() / "templates"],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.i18n",
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

DATABASES = {
    "default": dj_database_url.parse(config.get_database_url(), conn_max_age=None, conn_health_checks=True)
}
_URL_OPTIONS = DATABASES["default"].get("OPTIONS", {})
_SERVER_KEEPALIVES = "-c tcp_keepalives_idle=15 -c tcp_keepalives_interval=5 -c tcp_user_timeout=30000"
DATABASES["default"]["OPTIONS"] = {
    # A host that loses power or network never closes its connections. With TCP keepalives both ends detect
    # that within 30 s, and PostgreSQL releases the host's locks and photo claims.
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
    "connect_timeout": 10,
    **_URL_OPTIONS,
    "options": f"{_SERVER_KEEPALIVES} {_URL_OPTIONS.get('options', '')}",
    # Server-side binding allows binary vector parameters, and prepared statements for frequent queries.
    "server_side_binding": True,
    "prepare_threshold": 5,
}

STORAGES = {
    "default": (
        {"BACKEND": "webapp.storage.s3.S3Storage", "OPTIONS": {"url": config.get_s3_url()}}
        if config.get_s3_url()
        else {
            "BACKEND": "webapp.storage.filesystem.LocalStorage",
            "OPTIONS": {"location": paths.get_media_directory()},
        }
    ),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
STATIC_URL = "/static/"
STATICFILES_DIRS = [paths.get_resource_directory() / "static"]
WHITENOISE_USE_FINDERS = True

# Uploads stay in memory, so a shopper's photo is never written to disk. limit_request_size caps them.
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
FILE_UPLOAD_MAX_MEMORY_SIZE = 41_000_000
DATA_UPLOAD_MAX_MEMORY_SIZE = 100_000
DATA_UPLOAD_MAX_NUMBER_FILES = 1000

# SSRF protection: URLs that resolve to a private network are fetched only if it is listed here.
FETCH_PRIVATE_NETWORKS = [
    ipaddress.ip_network(network, strict=False) for network in get_env_list("S2S_FETCH_PRIVATE_NETWORKS")
]

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "manage"
LOGOUT_REDIRECT_URL = "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

TIME_ZONE = "UTC"
USE_I18N = True
LANGUAGE_CODE = "en"
LOCALE_PATHS = [paths.get_resource_directory() / "locale"]
# Offer only the languages in locale/, and not every language for which Django has its own translations.
LANGUAGES = [
    (code, LANG_INFO[code]["name_local"])
    for code in sorted({LANGUAGE_CODE, *(to_language(path.name) for path in LOCALE_PATHS[0].glob("*/"))})
]
