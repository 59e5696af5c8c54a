"""The `ucap` command."""

import click

from ucap.cli import enroll, exclude, logs, operators, proxy, report, robots, tokens, verify, verify_server


@click.group(
    commands=[
        operators.discover,
        enroll.enroll,
        verify.verify,
        report.report,
        exclude.exclude,
        robots.refresh_robots,
        logs.logs,
        operators.doctor,
        tokens.token,
        proxy.proxy,
        proxy.run,
        verify_server.verify_server,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
def main() -> None:
    """Find out whether a crawler's requests were real, report them, or make them stop.

    \b
    Start by proving to the crawler's operator that you run your site:
      ucap enroll example.org --operator bots.example.net --email you@example.org
      ucap logs check /var/log/nginx/access.log

    \b
    If you run a crawler, sign and record its requests:
      ucap run --portal https://bots.example.net -- wget --mirror https://example.org/

    \b
    Exit codes:
      0  done, and nothing is amiss
      1  the answer is no: a request is unknown or differs, or a check found a fault
      2  the command line is wrong
      3  it could not be done: a network failure, a refusal or an unreadable file
      4  not finished yet; ask again later
    """
