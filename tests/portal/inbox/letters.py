"""Writes the mail that tests send to the portal."""

import json
import re
from email.message import EmailMessage
from email.policy import SMTP
from uuid import uuid4

from apps.core.mail import outbox
from apps.inbox.actions import receive_mail
from tests.portal import world

INBOX, SENDER = "abuse@bots.example.net", "ana@shop.example"
AUTHENTICATED = {
    "Authentication_Results": "mx.bots.example.net; dmarc=pass (p=none) header.from=shop.example"
}
XARF = {
    "xarf_version": "4.2.0",
    "report_id": "7c1f0d0e-52b4-4f0a-9d55-0c6f1f5f2a11",
    "timestamp": "2026-03-04T12:00:00Z",
    "reporter": {"org": "Shop", "contact": "noc@shop.example", "domain": "shop.example"},
    "sender": {"org": "Relay", "contact": "reports@relay.example", "domain": "relay.example"},
    "source_identifier": "203.0.113.9",
    "category": "connection",
    "type": "scraping",
    "description": "All of www.shop.example was fetched twice.",
    "total_requests": 9000,
    "respects_robots_txt": False,
    "first_seen": "2026-03-04T09:00:00Z",
    "last_seen": "2026-03-04T11:30:00Z",
    "evidence": [{"content_type": "text/plain", "payload": "R0VUIC9jYXJ0"}],
}


def letter(text="Please slow down.", *, files=(), subtype="plain", **headers):
    """Headers are spelled with underscores. One that is None is left out."""
    mail = EmailMessage(SMTP)
    standard = {
        "From": SENDER,
        "To": INBOX,
        "Subject": "Your crawler",
        "Message_ID": f"<{uuid4()}@shop.example>",
    }
    for name, value in (standard | headers).items():
        if value is not None:
            mail[name.replace("_", "-")] = str(value)
    mail.set_content(text, subtype=subtype)
    for name, content in files:
        mail.add_attachment(content, maintype="application", subtype="octet-stream", filename=name)
    return mail.as_bytes()


def receive(*text, **options):
    return receive_mail(letter(*text, **options))


def report(kind, *parts, sender="MAILER-DAEMON@mx.shop.example"):
    """A multipart/report of (content type, content) parts."""
    head = (
        f"From: {sender}\nTo: {INBOX}\nSubject: Report\nMessage-ID: <{uuid4()}@mx.example>\n"
        f"Auto-Submitted: auto-generated\nContent-Type: multipart/report; report-type={kind}; boundary=b\n\n"
    )
    return (
        head + "".join(f"--b\nContent-Type: {each}\n\n{text}\n" for each, text in parts) + "--b--\n"
    ).encode()


def bounce_of(mail, action="failed"):
    status = (
        f"Reporting-MTA: dns; mx.shop.example\n\nFinal-Recipient: rfc822; {mail['To']}\nAction: {action}\n"
        "Status: 5.1.1\nDiagnostic-Code: smtp; 550 5.1.1 No such\n    mailbox\n"
    )
    return report(
        "delivery-status",
        ("text/plain", "It was not delivered."),
        ("message/delivery-status", status),
        ("text/rfc822-headers", mail.as_string().partition("\n\n")[0]),
    )


def xarf_mail(document=XARF):
    return report(
        "feedback-report",
        ("text/plain", "See the report."),
        ("message/feedback-report", "Feedback-Type: xarf\nUser-Agent: Relay/1\nVersion: 1"),
        ("application/json; name=xarf.json", json.dumps(document)),
        sender="noreply@relay.example",
    )


def yaml_xarf_mail(date="Wed, 04 Mar 2026 09:00:00 +0100"):
    return (
        f"From: root@shop.example\nTo: {INBOX}\nSubject: Abuse\nAuto-Submitted: auto-generated\n"
        "X-XARF: PLAIN\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nSee the report.\n"
        '--b\nContent-Type: text/plain; charset=utf-8; name="report.txt";\n\n'
        "---\nReported-From: noc@shop.example\nReport-ID: 17@host.example\nCategory: abuse\n"
        f"Report-Type: login-attack\nVersion: 0.2\nDate: {date}\nSource: 203.0.113.9\nPort: 443\n"
        "Schema-URL: https://schemas.example/abuse_login-attack_0.1.2.json\n"
        '--b\nContent-Type: text/plain; name="logfile.log"\n\nPOST https://www.shop.example/login\n--b--\n'
    ).encode()


def sent_to(mailbox, address=SENDER):
    """The mail about cases that has reached this address."""
    world.run_job(outbox.deliver)
    return [mail for mail in mailbox.to(address) if re.search("report|omplaint|Re:", mail["Subject"])]
