"""The pages that an organisation's members use."""
