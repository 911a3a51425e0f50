"""Answers length-prefixed requests on stdin with the Python host's instance."""

import sys

from highwater._module import Instance

instance = Instance()
requests, responses = sys.stdin.buffer, sys.stdout.buffer
while header := requests.read(4):
    request = requests.read(int.from_bytes(header, "little"))
    response = instance.call(request)
    responses.write(len(response).to_bytes(4, "little") + response)
state = instance.snapshot()
responses.write(len(state).to_bytes(4, "little") + state)
