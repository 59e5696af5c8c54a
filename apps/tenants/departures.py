"""What deleting an account does to its organisations."""
