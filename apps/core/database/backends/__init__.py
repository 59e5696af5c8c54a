"""Django's two database backends, changed so that no thread waits on the database for ever."""
