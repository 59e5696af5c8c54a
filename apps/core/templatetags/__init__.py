"""Template tags and filters. The settings load them as builtins."""
