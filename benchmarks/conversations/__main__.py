"""Print some of the table of conversations, and leave docs/performance.md as it is."""

import asyncio
from argparse import ArgumentParser

from benchmarks.conversations.servers import STORES
from benchmarks.conversations.table import CASES, measure
from benchmarks.tables import markdown

parser = ArgumentParser("python -m benchmarks.conversations", description=__doc__)
parser.add_argument("--store", choices=STORES, action="append", help="by default, both")
parser.add_argument("--case", choices=CASES, action="append", help="by default, all")
parser.add_argument("--small", action="store_true", help="a twentieth of the size, to see that it works")
options = parser.parse_args()
print(
    markdown(asyncio.run(measure(options.store or STORES, options.case or CASES, 20 if options.small else 1)))
)
