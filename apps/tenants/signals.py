"""The signals that this app sends."""

from django.dispatch import Signal

# Sent with `tenant_id` and `event` in the event's transaction, even if a quota holds its mail back.
event_announced = Signal()
