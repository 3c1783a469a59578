"""Prints the payload of each record in the stream at argv[1], and "ready" before the first."""
import json
import os
import sys

import requests

session = requests.Session()
session.trust_env = False
with session.get(sys.argv[1], headers={"Authorization": "Bearer " + os.environ["PLAIT_KEY"]}, stream=True) as response:
    for line in response.iter_lines(decode_unicode=True):
        if line == "event: ready":
            print("ready", flush=True)
        elif line.startswith("data: ") and "payload" in (event := json.loads(line[6:])):
            print(event["payload"], flush=True)
