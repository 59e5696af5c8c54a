"""The crawler's side of the SDK: its lease, its spool, robots.txt and pacing."""
