from ucap.cli import main

main(prog_name="ucap")
