"""`ucap-portal mail receive`, run as a mail server runs it."""

import re
import subprocess
from pathlib import Path

import pytest

from ucap_portal.demo.portal import Portal, free_port

pytestmark = pytest.mark.full

MAIL = b"From ana@shop.example Sat Jan  2 10:00:00 2027\nFrom: ana@shop.example\nSubject: Stop\n\nPlease.\n"


def test_the_exit_status_tells_a_mail_server_what_to_do(tmp_path):
    portal = Portal(tmp_path)

    def pipe(mail=MAIL, **settings):
        command = [*portal.program, "mail", "receive"]
        done = subprocess.run(command, input=mail, env=portal.environment | settings, capture_output=True)
        return done.returncode, (done.stdout + done.stderr).decode()

    status, said = pipe()
    assert (status, "give this command the portal's settings" in said) == (75, True)
    portal.settings["UCAP_INBOX_ADDRESS"] = "abuse@bots.example.net"
    assert pipe(UCAP_IMAP_URL="imap://a:secret@mail.example")[0] == 75
    unreachable = f"postgresql://ucap@127.0.0.1:{free_port()}/ucap"
    assert pipe(UCAP_DATABASE_URL=unreachable, UCAP_SECRET_KEY="k" * 32)[0] == 75
    status, said = pipe()
    assert (status, said[:8]) == (0, "In case ")
    assert pipe() == (0, "This mail had already been taken.\n")
    assert pipe(MAIL + b"x" * 36 * 1024**2)[0] == 65


def test_the_manuals_script_has_the_mail_sent_again_if_the_portal_cannot_start(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/operators/mail.md").read_text()
    script = re.search(r"#!/bin/sh.*?(?=```)", manual, re.DOTALL)[0]
    script = re.sub("/etc|/opt/ucap/bin", str(tmp_path), script)

    def run():
        return subprocess.run(["/bin/sh", "-c", script], capture_output=True).returncode

    assert run() == 75
    (tmp_path / "ucap.env").write_text("STATUS=0")
    assert run() == 75
    (tmp_path / "ucap-portal").write_text("#!/bin/sh\nexit $STATUS")
    (tmp_path / "ucap-portal").chmod(0o700)
    for status, expected in {0: 0, 1: 75, 65: 65}.items():
        (tmp_path / "ucap.env").write_text(f"STATUS={status}")
        assert run() == expected
