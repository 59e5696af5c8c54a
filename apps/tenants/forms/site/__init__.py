"""The forms that an organisation's members fill in."""
