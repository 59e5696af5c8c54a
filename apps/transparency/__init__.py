"""Daily totals that outlive records and cases, and the transparency reports that are made from them."""
