"""`lqc-guard serve`: the proxy, the HTTP endpoints and the chat page."""

import argparse
import os
from pathlib import Path

from lqc_guard.cli.exit_codes import Exit
from lqc_guard.cli.options import Commands, add_guard_options, guard_from
from lqc_guard.cli.terminal import tell
from lqc_guard.errors import InputError, needs_extra
from lqc_guard.server import defaults


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "serve",
        help="run the proxy and the chat page",
        description="Serve /v1/check, /v1/verify and the chat page, and with --upstream a guarding proxy.",
        epilog="Environment: LQC_GUARD_UPSTREAM_KEY is the upstream's API key. "
        "LQC_GUARD_TOKEN is what clients must send as theirs; any --host but loopback needs it.",
    )
    add = parser.add_argument
    add(
        "--upstream",
        metavar="URL",
        help="base URL of an OpenAI- or Anthropic-style API, such as http://127.0.0.1:11434/v1",
    )
    add("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
    add("--port", type=int, default=8000, help="0 takes any free port (default: %(default)s)")
    add("--allow-host", action="append", default=[], metavar="NAME", help="a further Host name to accept; repeatable")
    for flag, kind, default, meaning in [
        ("--upstream-timeout", float, defaults.UPSTREAM_TIMEOUT, "seconds for which the upstream may be silent"),
        ("--max-requests", int, defaults.MAX_REQUESTS, "requests in progress, past which the answer is 503"),
        ("--max-body-mb", float, defaults.MAX_BODY_MB, "largest request body"),
    ]:
        add(flag, type=kind, default=default, metavar="N", help=f"{meaning} (default: {default:g})")
    add("--record", type=Path, metavar="FILE", help="append each turn's verdict to this log, for `lqc-guard audit`")
    add("--record-text", action="store_true", help="put the conversations into that log too")
    add_guard_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    with needs_extra("server"):
        from lqc_guard.server import access, listen
        from lqc_guard.server.app import create_app

    token = os.environ.get("LQC_GUARD_TOKEN")
    if not token and not access.is_loopback(args.host):
        raise InputError(f"Other machines could reach --host {args.host!r}; set LQC_GUARD_TOKEN to a secret first.")
    if args.record and not args.upstream:
        raise InputError("Only the proxy's turns are recorded, so --record needs --upstream URL.")
    guard = guard_from(args)
    app = create_app(
        guard,
        args.upstream,
        upstream_key=os.environ.get("LQC_GUARD_UPSTREAM_KEY"),
        token=token,
        allowed_hosts=[args.host, *args.allow_host],
        upstream_timeout=args.upstream_timeout,
        max_requests=args.max_requests,
        max_body_mb=args.max_body_mb,
    )
    with listen.bind(args.host, args.port) as listener:
        # A missing model should stop the start. Without a proxy the verifier may never be wanted, so it waits.
        if args.upstream:
            guard.load()
        elif guard.classifier:
            guard.classifier.load()
        tell(f"Serving on {listen.url_of(listener)}")
        listen.serve(app, listener)
    return Exit.OK
