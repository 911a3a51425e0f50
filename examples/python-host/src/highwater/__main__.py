"""`python -m highwater demo`."""

import argparse
import sys

from ._demo import play
from ._errors import Denied, LoadError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m highwater")
    commands = parser.add_subparsers(dest="command", required=True)
    demo = commands.add_parser("demo", help="watch a laundering attempt get stopped")
    demo.add_argument("--audit", metavar="DIR", help="write an audit log there")
    try:
        play(parser.parse_args().audit)
    except (Denied, LoadError) as error:
        sys.exit(f"highwater: {error}")


if __name__ == "__main__":
    main()
