"""What every app builds on: base views, errors, limits, the audit log, mail and background jobs."""
