"""Puts a mail into a case, for the portal and for staff alike. The caller checks permission and quotas."""

from apps.cases import notifications, search
from apps.cases.actions.attachments import check_room, save_attachments
from apps.cases.actions.complaints import save_complaint
from apps.cases.actions.reporter import save_reporter_message
from apps.cases.attachments import NewFile
from apps.cases.models import Case, CaseSite, HistoryEntry, MailThread, PrivateNote, ReportType
from apps.core.audit import Actor
from apps.inbox.automatic import Failure
from apps.inbox.contents import Contents
from apps.inbox.limits import BOUNCES_IN_ONE_CASE
from apps.inbox.models import Bounce, ReceivedMail, State
from apps.tenants import sites


def open_case(actor: Actor, received: ReceivedMail, contents: Contents, complainant: str) -> Case:
    """Open an unverified case. Nothing that its complainant can see depends on our records."""
    mail, report, origins = contents.mail, contents.report, contents.mentions.origins
    case = Case(
        complainant=complainant,
        subject=mail.subject,
        type=report.type if report else ReportType.OTHER,
        report_message=contents.text,
        origin=origins[0] if origins else "",
    )
    if report:
        case.since, case.until, case.evidence = report.since, report.until, [report.fields]
    entry = save_complaint(actor, case, contents.mentions.request_uuids, by_mail=True)
    others = set(map(sites.origin_key, origins)).difference(case.sites.values_list("site", flat=True))
    if others:
        CaseSite.objects.bulk_create(CaseSite(case=case, site=key) for key in sorted(others))
        search.index_case(case)
    # An address that staff chose must not be sent someone else's subject.
    if complainant == contents.answer_to:
        subject = mail.subject[3:].strip() if mail.subject.lower().startswith("re:") else mail.subject
        MailThread.objects.create(case=case, subject=subject, message_id=mail.message_id)
    link_to_case(received, contents, case, entry)
    return case


def add_reply(actor: Actor, received: ReceivedMail, contents: Contents, case: Case) -> None:
    """Add the mail to a locked case as its reporter's message."""
    entry = save_reporter_message(actor, case, contents.text or "(No text.)", by_mail=True)
    if contents.mail.message_id:
        MailThread.objects.update_or_create(case=case, defaults={"message_id": contents.mail.message_id})
    link_to_case(received, contents, case, entry)


def link_to_case(
    received: ReceivedMail, contents: Contents, case: Case, to: HistoryEntry | PrivateNote
) -> None:
    """Save the mail as the source of an entry or a note, and add those of its files that fit."""
    is_private = isinstance(to, PrivateNote)
    fitting: list[NewFile] = []
    for file in contents.files:
        if not check_room(case, [*fitting, file], from_staff=is_private):
            fitting.append(file)
    save_attachments(case, fitting, to, from_staff=is_private)
    received.state, received.reason, received.set_aside_at, received.case = State.IN_CASE, "", None, case
    received.entry, received.note = (None, to) if isinstance(to, PrivateNote) else (to, None)
    received.quoted, received.files_left_out = contents.quoted, len(contents.files) - len(fitting)
    received.origins, received.addresses = contents.mentions.origins, contents.mentions.addresses
    received.request_uuids = list(map(str, contents.mentions.request_uuids))
    received.save()


def record_bounce(case: Case, failure: Failure, received: ReceivedMail | None = None) -> None:
    """Show on a case that a mail did not reach its reporter, and tell staff of the day's first."""
    if BOUNCES_IN_ONE_CASE.increment(case.uuid):
        return
    latest = case.bounces.order_by("created_at").last()
    bounce = Bounce.objects.create(case=case, mail=received, **failure._asdict())
    if latest is None or latest.created_at.date() != bounce.created_at.date():
        notifications.notify_case_workers(case, "has a mail that did not reach its reporter")
