"""Limits on incoming mail."""

from datetime import timedelta

from apps.core.quotas import Quota

# What the large mail providers let their users send.
MAX_MAIL_BYTES = 35 * 1024**2
# Of a larger mail in the IMAP mailbox, this much is stored, so that staff can tell what it is.
PREVIEW_BYTES = 64 * 1024
# Past this in 24 hours, mail waits at the mail server, so that a flood cannot fill the database.
MAX_BYTES_A_DAY = 2 * 1024**3
# Parsing is slow for each part, and slower than linear in a header's length.
MAX_PARTS = 200
MAX_HEADER_LENGTH = 2000
# A longer text is read only this far. The rest is in the original.
MAX_TEXT_LENGTH = 500_000
MAX_XARF_BYTES = 16 * 1024**2
# YAML is far slower to parse than JSON, and such a report's evidence is in other files.
MAX_XARF_YAML_BYTES = 8 * 1024
MAX_SITES = 5
MAX_ADDRESSES = 20

# Mail over one of these waits for a person. They are apart from the complaint form's quotas.
CASES_FROM_ONE_SENDER = Quota("cases by mail from one sender", 10)
CASES_FROM_ONE_DOMAIN = Quota("cases by mail from one domain", 100)
CASES_IN_ALL = Quota("cases by mail", 500)
REPLIES_IN_ONE_CASE = Quota("replies by mail in one case", 30)
BOUNCES_IN_ONE_CASE = Quota("bounces in one case", 30)

# How long automatic and discarded mail can still be read.
SET_ASIDE_FOR = timedelta(days=30)
