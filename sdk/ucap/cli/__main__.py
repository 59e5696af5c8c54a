"""Runs the command line as `python -m ucap.cli`."""

from ucap.cli import main

main(prog_name="ucap")
