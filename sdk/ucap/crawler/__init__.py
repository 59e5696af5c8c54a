"""What a crawler runs: its lease, its spool, their traffic with the portal, and its manners on sites."""
