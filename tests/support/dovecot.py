"""Dovecot, a real IMAP server, on free loopback ports."""

import grp
import os
import pwd
import shutil
import socket
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.services import Service, find_program
from tests.support.waiting import eventually
from ucap_portal.demo.portal import free_port

CONFIGURATION = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
auth_failure_delay = 0
first_valid_uid = 1
mail_location = maildir:{folder}/mail/%n
mail_fsync = never
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%n
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot(Service):
    """Any user name signs in with `password`, and has a mailbox of its own."""

    password = "p@ss/word"

    def start(self):
        super().start()
        eventually(self._greets)

    def _greets(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 5) as connection:
            return connection.recv(100).startswith(b"* OK")


@contextmanager
def dovecot(authority):
    # Dovecot refuses to read mail as root.
    user = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory(prefix="ucap-dovecot-") as name:
        folder = Path(name)
        shutil.chown(folder, user.pw_name)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        server = Dovecot([find_program("dovecot"), "-F", "-c", folder / "dovecot.conf"])
        server.port, server.tls_port = free_port(), free_port()
        (folder / "dovecot.conf").write_text(
            CONFIGURATION.format(
                folder=folder,
                user=user.pw_name,
                group=grp.getgrgid(user.pw_gid).gr_name,
                password=server.password,
                port=server.port,
                tls_port=server.tls_port,
            )
        )
        with server:
            yield server
