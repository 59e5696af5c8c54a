"""Everything that a case takes from one mail. It is worked out before any transaction starts."""

from dataclasses import dataclass

from apps.cases.attachments import NewFile
from apps.cases.limits import MAX_ATTACHMENTS, MAX_MESSAGE_LENGTH
from apps.inbox import xarf
from apps.inbox.limits import MAX_TEXT_LENGTH
from apps.inbox.mentions import Mentions, find_mentions
from apps.inbox.parsing import ParsedMail
from apps.inbox.quoting import split_reply

# Files in which sites, addresses and ids are looked for.
_TEXT_FILES = (".txt", ".log", ".csv", ".jsonl", ".ndjson")
_WHOLE_TEXT = "whole-message.txt"


@dataclass(frozen=True)
class Contents:
    mail: ParsedMail
    text: str
    quoted: str
    files: list[NewFile]
    mentions: Mentions
    report: xarf.Report | None

    @property
    def answer_to(self) -> str:
        """The address at which the sender asks to be answered."""
        return self.mail.reply_to or (self.report.contact if self.report else "") or self.mail.sender


def read_contents(mail: ParsedMail, *, is_reply: bool) -> Contents:
    """Return a mail's contents. Only a reply has a quoted part: a first mail's quotes are its evidence."""
    text, quoted = split_reply(mail.text) if is_reply else (mail.text, "")
    files, texts = list(mail.files), [mail.subject, text]
    if report := xarf.find_report(mail.files):
        text = "\n\n".join(dict.fromkeys(filter(None, [report.description, text])))
        files += report.samples
        texts += (value for name, value in report.fields.items() if name != "report_id")
    logs = [file for file in files if file.name.lower().endswith(_TEXT_FILES)][:MAX_ATTACHMENTS]
    if report:
        # Its fields are in already, without the schema's address.
        logs = [file for file in logs if file.name.lower() != xarf.YAML_FILE]
    texts += (file.content[:MAX_TEXT_LENGTH].decode(errors="replace") for file in logs)
    if len(text) > MAX_MESSAGE_LENGTH:
        files.insert(0, NewFile(_WHOLE_TEXT, text.encode()))
        ending = f"\n\n[The rest is in {_WHOLE_TEXT}.]"
        text = text[: MAX_MESSAGE_LENGTH - len(ending)] + ending
    mentions = find_mentions(texts, report.contact if report else mail.sender)
    return Contents(mail, text or mail.subject, quoted, files, mentions, report)
