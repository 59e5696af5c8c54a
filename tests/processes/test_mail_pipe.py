"""`ucap-portal mail receive`, run as a mail server runs it."""

import subprocess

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
