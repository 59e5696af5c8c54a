"""The `ucap-portal` command."""

import argparse
import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from ucap_portal.environment import whole_number
from ucap_portal.garbage_collection import collect_less_often

OWN_COMMANDS = ("serve", "worker", "demo", "-h", "--help")
MANAGEMENT_COMMANDS = """\
more commands (each takes --help):
  crawler     add and list crawler classes; issue and revoke fleet tokens
  key         import, list, rotate and replace signing keys
  staff       add and remove staff; issue staff API tokens
  mail        take in one mail from a mail server's pipe
  records     spread the records over a Citus cluster
  sweep       run all periodic work once, now
  heartbeat   fail unless a worker is running
  backup      copy an embedded portal's data to a new folder
  restored    tell the portal that its database was restored from a backup
  reseal      finish a change of UCAP_SECRET_KEY
  help        list Django's management commands, which also run

Settings are environment variables that start with UCAP_.
"""


def main() -> None:
    collect_less_often()
    os.environ["DJANGO_SETTINGS_MODULE"] = "ucap_portal.settings"
    try:
        if len(sys.argv) > 1 and sys.argv[1] not in OWN_COMMANDS:
            django.setup()
            execute_from_command_line(["ucap-portal", *sys.argv[1:]])
        else:
            sys.exit(_run(_parser().parse_args(sys.argv[1:] or ["--help"])))
    except ImproperlyConfigured as error:
        print(" ".join(str(error).split()), file=sys.stderr)
        # After any other status, a mail server would give the mail up.
        sys.exit(os.EX_TEMPFAIL if sys.argv[1:2] == ["mail"] else 1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ucap-portal",
        description="The portal that a crawler operator runs to offer UCAP.",
        epilog=MANAGEMENT_COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND", required=True)
    serve = commands.add_parser(
        "serve", help="migrate, then serve; without Redis, also do the background work"
    )
    serve.add_argument("--bind", metavar="HOST:PORT", help="default: 127.0.0.1:8000")
    serve.add_argument("--processes", type=whole_number(1, 256), default=1, help="more than 1 needs Redis")
    commands.add_parser("worker", help="do the background work, when Redis is set")
    demo = commands.add_parser("demo", help="run the whole UCAP loop on loopback")
    demo.add_argument("--check", action="store_true", help="exit once the loop has held")
    return parser


def _run(arguments: argparse.Namespace) -> int:
    if arguments.command == "demo":
        from ucap_portal.demo.walkthrough import run

        return run(stay_open=not arguments.check)

    from ucap_portal import server

    if arguments.command == "worker":
        django.setup()
        return server.start_worker()
    if arguments.bind:
        os.environ["UCAP_BIND"] = arguments.bind
    django.setup()
    server.serve(arguments.processes)
    return 0
