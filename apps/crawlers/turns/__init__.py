"""The fleet's pace: turns for hosts, platforms and sites' limits, and the pauses that instances share."""
