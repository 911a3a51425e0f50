"""Does with cedarpy what first.py does with Highwater."""

import json
import sys
from pathlib import Path

import cedarpy

world = json.loads(Path(sys.argv[1]).read_text())["cedar"]
if cedarpy.is_authorized(world["requests"][0], world["policy"], world["entities"][0]).allowed:
    print("allowed", flush=True)
