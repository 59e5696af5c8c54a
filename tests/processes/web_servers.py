"""Real web servers that end TLS on loopback, and log as the docs say."""

import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.examples import code_blocks
from tests.support.waiting import eventually

NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log stderr;
events {{}}
http {{
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate {folder}/site.pem; ssl_certificate_key {folder}/site.pem;
        location / {{ {answer} }}
    }}
    {snippet}
}}
"""
APACHE = """
LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so
LoadModule authz_core_module {modules}/mod_authz_core.so
LoadModule ssl_module {modules}/mod_ssl.so
ServerName localhost
User nobody
Listen 127.0.0.1:{port}
PidFile {folder}/pid
ErrorLog {folder}/errors
SSLEngine on
SSLCertificateFile {folder}/site.pem
{snippet}
"""
CADDY = """
{{
    admin off
    auto_https off
    ocsp_stapling off
    skip_install_trust
}}
https://:{port} {{
    bind 127.0.0.1
    tls {folder}/site.pem {folder}/site.pem
    {snippet}
    reverse_proxy 127.0.0.1:{backend}
}}
"""
HAPROXY = """
global
    log stdout format rfc3164 local0
defaults
    mode http
    log global
    timeout client 1m
    timeout connect 1m
    timeout server 1m
frontend site
    bind 127.0.0.1:{port} ssl crt {folder}/site.pem
    http-request return status 200
{snippet}
"""
SERVERS = {
    "haproxy": ("haproxy", HAPROXY, ["-db", "-f"]),
    "nginx": ("nginx", NGINX, ["-e", "stderr", "-c"]),
    "apache": ("apache2", APACHE, ["-X", "-f"]),
    "caddy": ("caddy", CADDY, ["run", "--adapter", "caddyfile", "--config"]),
}


@contextmanager
def web_server(name, folder, port, backend):
    """Serves with `folder/site.pem`, and logs to `folder/access.log`."""
    (snippet,) = code_blocks("api/logs.md", name)
    with configured(
        name,
        SERVERS[name][1],
        folder,
        port,
        backend=backend,
        answer=f"proxy_pass http://127.0.0.1:{backend};",
        snippet=re.sub(r"/var/log/\w+", str(folder), snippet),
    ):
        yield


@contextmanager
def configured(name, template, folder, port, **values):
    """The server trusts only `folder/roots.pem`."""
    program, _, options = SERVERS[name]
    path = shutil.which(program) or shutil.which(program, path="/usr/sbin")
    if not path:
        assert name != "nginx", "nginx is not installed"
        pytest.skip(f"{program} is not installed")
    modules = Path(path).parents[1] / "lib/apache2/modules"
    config = folder / "config"
    config.write_text(template.format(folder=folder, port=port, modules=modules, **values))
    home = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(folder))
    home["SSL_CERT_FILE"] = str(folder / "roots.pem")
    with subprocess.Popen([path, *options, config], env=os.environ | home, start_new_session=True) as process:
        try:
            await_port(port)
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def await_port(port):
    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(is_open, timeout=60)
