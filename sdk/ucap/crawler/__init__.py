"""What a crawler runs: its lease, its spool and their traffic with the portal."""
