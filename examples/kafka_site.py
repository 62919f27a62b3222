"""A site that asks over Kafka: python kafka_site.py 127.0.0.1:9092 streamapp"""

import json
import random
import sys
import uuid

from kafka import JsonSerializer, KafkaConsumer, KafkaProducer

CLICK_RATES = {"psy": 0.1, "bowie": 0.6, "prince": 0.2}  # stands in for real visitors
broker, app = sys.argv[1:]
out = KafkaProducer(bootstrap_servers=broker, value_serializer=JsonSerializer())
decisions = KafkaConsumer(f"{app}.decisions", bootstrap_servers=broker, auto_offset_reset="earliest")

for visit in (uuid.uuid4().hex for _ in range(300)):
    out.send(f"{app}.visits", {"topic": "music", "id": visit, "arms": list(CLICK_RATES)})
    arm = next(d["arm"] for record in decisions if (d := json.loads(record.value))["id"] == visit)
    print(arm)  # render the page with this arm, and keep the id in its link
    if random.random() < CLICK_RATES[arm]:
        out.send(f"{app}.rewards", {"topic": "music", "id": visit}).get()
