"""The limits of a log check in the portal. The `ucap logs` command has none of them."""

from datetime import timedelta

from django.conf import global_settings

from apps.core.rate_limits import HOUR, Limit
from apps.tenants.quotas import TenantQuota

MB = 1024 * 1024
# For all the files of one upload together.
MAX_FILE_BYTES = 200 * MB
# Logs compress about tenfold, so this allows the gzip of a log ten times the largest plain upload.
MAX_UNPACKED_LENGTH = 2000 * MB
# Django refuses a form with more files than this.
MAX_UPLOADED_FILES = global_settings.DATA_UPLOAD_MAX_NUMBER_FILES
# A real log of the largest size takes a tenth of this.
MAX_CPU_SECONDS = 60
MAX_UPLOAD_SECONDS = 3600
# An upload holds one of a process's five threads for large bodies.
MAX_CONCURRENT_UPLOADS, MAX_CONCURRENT_UPLOADS_PER_TENANT = 4, 2
# More than a day of a crawler's requests at one a second.
MAX_KEPT_LINES = 100_000
MAX_KEPT_LENGTH = 32 * MB
MAX_UNREAD_FILES_NAMED = 50
BATCH_LINES = 2000
# Up to this many lines are checked while the browser waits. More go to the worker.
MAX_LINES_CHECKED_INLINE = 200

KEPT_FOR = timedelta(hours=24)
MAX_CHECKS_KEPT = 20
CHECKS = TenantQuota("log checks", 100, 0, 200)
# Refused logs count too, since they cost as much to read.
UPLOAD_ATTEMPTS = Limit("log uploads", 100, HOUR)
