"""Limits on the files in a case."""

# For the files of one message together: a few screenshots, or a compressed log.
MAX_ATTACHMENTS, MAX_ATTACHMENT_BYTES = 10, 10 * 1024**2
# Reporters and staff each have this much, so that private files take none of the reporter's room.
MAX_ATTACHMENTS_IN_CASE, MAX_ATTACHMENT_BYTES_IN_CASE = 100, 50 * 1024**2
# For all complaints in 24 hours. Anyone can make one, and the files are in the database.
MAX_COMPLAINT_ATTACHMENT_BYTES_A_DAY = 1024**3
