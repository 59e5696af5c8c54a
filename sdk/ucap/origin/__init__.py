"""What a website runs: the verification of signed requests."""
