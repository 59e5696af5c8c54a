"""`python -m ucap_portal`."""

from ucap_portal.cli import main

if __name__ == "__main__":
    main()
