from webapp.limits.concurrency import WEB_THREAD_COUNT
from webapp.monitoring.logs import LOGGING

wsgi_app = "webapp.wsgi:application"
worker_class = "gthread"
threads = WEB_THREAD_COUNT
timeout = 120
graceful_timeout = 4
keepalive = 75  # exceeds the reverse proxy's idle timeout, so that the proxy never reuses a closed connection
control_socket_disable = True
logconfig_dict = LOGGING
