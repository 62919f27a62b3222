"""A site that asks over HTTP: python http_site.py http://127.0.0.1:6066"""

import json
import random
import sys
from urllib.request import urlopen

CLICK_RATES = {"psy": 0.1, "bowie": 0.6, "prince": 0.2}  # stands in for real visitors


def post(route, **message):
    with urlopen(f"{sys.argv[1]}/v1/{route}", json.dumps(message).encode(), timeout=2) as answer:
        return json.load(answer)


for _ in range(300):
    decision = post("decide", topic="music", arms=list(CLICK_RATES))
    print(decision["arm"])  # render the page with this arm, and keep the id in its link
    if random.random() < CLICK_RATES[decision["arm"]]:
        post("reward", topic="music", id=decision["id"])
