"""What the operator publishes: its metadata, keys, bot page, status page and API reference."""
