"""Email addresses, the outbox and the SMTP backend."""
