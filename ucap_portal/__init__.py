"""The Django project: settings, root URLs, the server and the `ucap-portal` command."""
