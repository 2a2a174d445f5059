"""nginx on loopback with deploy/nginx.conf, changed only in its addresses and its certificate."""

import re
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.backends import find_program
from tests.support.waiting import eventually, free_port

SHIPPED = Path(__file__).parents[2] / "deploy" / "nginx.conf"
MAIN = """
daemon off; user {user}; pid nginx.pid; error_log stderr; worker_rlimit_nofile 8192;
events {{ worker_connections 4096; }}
http {{ access_log off; {temporary} {site} }}
"""


@contextmanager
def nginx(folder, upstream_ports, port=None, tls=True):
    """Yields the port. With `tls`, the certificate for localhost is cert.pem in `folder`."""
    port, site = port or free_port(), SHIPPED.read_text()
    upstream = re.search(r"server 127.0.0.1:5070.*", site)[0]
    site = site.replace(upstream, " ".join(upstream.replace("5070", str(each)) for each in upstream_ports))
    site = site.replace("listen 80;", f"listen 127.0.0.1:{free_port()};")
    site = site.replace("listen 443 ssl http2;", f"listen 127.0.0.1:{port}{' ssl http2' * tls};")
    site = re.sub(r"/etc/\S+/fullchain.pem", "cert.pem", re.sub(r"/etc/\S+/privkey.pem", "key.pem", site))
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    quick_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    certify = ["openssl", "req", "-x509", *quick_key, "-nodes", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(certify + subject, cwd=folder, check=True, capture_output=True)
    temporary = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    user = f"{folder.owner()} {folder.group()}"
    (folder / "nginx.conf").write_text(MAIN.format(user=user, temporary=temporary, site=site))
    with subprocess.Popen([find_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually(lambda: _listens(port))
            yield port
        finally:
            process.terminate()


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
