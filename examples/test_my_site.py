"""A test of your own against a real Kafka and worker. The fixtures come with streamapp: just run pytest."""

import json
from urllib.request import urlopen


def test_a_sold_out_item_is_never_offered(start_worker):
    worker = start_worker("--arms", "psy,bowie,prince")
    visit = json.dumps({"topic": "shop", "arms": ["psy", "bowie"]}).encode()
    for _ in range(20):
        with urlopen(f"{worker.url}/v1/decide", visit) as answer:
            assert json.load(answer)["arm"] != "prince"
