"""Run by the demo, on the database that it has just made. Prints a `SampleDetails` as JSON."""

import sys

import django
import msgspec
from django.conf import settings

from ucap_portal.demo.sample_loader import FOLDER_PREFIX

django.setup()
if FOLDER_PREFIX not in str(settings.DATABASES["default"]["NAME"]):
    sys.exit("The sample is only for the database of `ucap-portal demo`.")

from ucap_portal.sample.month import create_sample  # noqa: E402

print(msgspec.json.encode(create_sample()).decode())
