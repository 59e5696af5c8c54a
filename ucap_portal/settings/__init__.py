"""Django settings. Operators change them only through the environment: see docs/operators/settings.md."""

import django_stubs_ext

from ucap_portal.settings.branding import *
from ucap_portal.settings.commitments import *
from ucap_portal.settings.network import *
from ucap_portal.settings.observability import *
from ucap_portal.settings.sign_in import *
from ucap_portal.settings.storage import *
from ucap_portal.settings.web import *

django_stubs_ext.monkeypatch()
