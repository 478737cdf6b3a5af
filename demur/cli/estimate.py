"""`demur estimate`."""

import argparse
import sys

from demur.cli.inputs import add_input_arguments, read_input
from demur.hosts.process import run_until_signalled
from demur.rehearsal import rehearse
from demur.report.data import to_json
from demur.report.estimate import RISKIEST_SHOWN, estimate_data, estimate_markdown, estimate_text
from demur.report.model import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("--format", choices=("text", "markdown", "json"), default="text")
    parser.add_argument(
        "--hunks",
        type=int,
        default=RISKIEST_SHOWN,
        metavar="N",
        help="say why the N riskiest hunks rank high",
    )


def run(args: argparse.Namespace) -> int:
    report = run_until_signalled(lambda: _estimate(args))
    if args.format == "json":
        sys.stdout.write(to_json(estimate_data(report)))
    elif args.format == "markdown":
        sys.stdout.write(estimate_markdown(report).replace("##[", "## ["))
    else:
        sys.stdout.write(estimate_text(report, args.hunks))
    return 0


async def _estimate(args: argparse.Namespace) -> Report:
    return await rehearse(*await read_input(args))
