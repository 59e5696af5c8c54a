"""Size limits on cases, API calls and bulk steps."""

# The most request ids in one call, and in a whole case.
MAX_REQUEST_IDS = 100
MAX_REQUESTS_IN_CASE = 500
# Several pages of prose.
MAX_MESSAGE_LENGTH = 10_000
# A firewall event for each request that a call may cite.
MAX_EVIDENCE_ITEMS = 100
MAX_EVIDENCE_BYTES = 64 * 1024
MAX_EVIDENCE_BYTES_IN_CASE = 5 * MAX_EVIDENCE_BYTES
# For the files of one message together: a few screenshots, or a compressed log.
MAX_ATTACHMENTS, MAX_ATTACHMENT_BYTES = 10, 10 * 1024**2
# Reporters and staff each have this much, so that private files take none of the reporter's room.
MAX_ATTACHMENTS_IN_CASE, MAX_ATTACHMENT_BYTES_IN_CASE = 100, 50 * 1024**2
# For all complaints in 24 hours. Anyone can make one, and the files are in the database.
MAX_COMPLAINT_ATTACHMENT_BYTES_A_DAY = 1024**3
# After the last appeal, the reporter is referred to the operator's contact address.
MAX_APPEALS = 2
# One step is one transaction, which on SQLite holds the only write lock.
MAX_BULK_CASES = 200
# They are all in one list on each case's page.
MAX_CANNED_REPLIES = 100
# An answer to them all is one transaction.
MAX_DUPLICATES = 100
