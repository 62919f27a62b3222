"""Milliseconds from a visit produced to its decision consumed, beside the same two hops with no work."""

import random
import statistics
import threading
import time

import numpy as np
import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.figures import figure
from benchmarks.jobs import CLICK_RATE, PARTITIONS, WORKER, running

RATE, WARM_UP_SECONDS, SECONDS, TOPICS = 2000, 10, 20, 100


def measure(name: str, broker: str) -> np.ndarray:
    options, visits = (
        {"bootstrap.servers": broker, "socket.nagle.disable": True},
        RATE * (WARM_UP_SECONDS + SECONDS),
    )
    with running(name, broker) as job:
        # Five in flight, as in Kafka's Java client. Unbounded, single visits queue up for a busy broker.
        producer = Producer(options | {"linger.ms": 0, "max.in.flight": 5})
        consumer = Consumer(options | {"group.id": "bench"})
        name_of = job.cluster.kafka_topic
        consumer.assign(
            [TopicPartition(name_of("decisions"), number, OFFSET_BEGINNING) for number in range(PARTITIONS)]
        )

        def send() -> None:
            start = time.time()
            for number in range(visits):
                time.sleep(max(0.0, start + number / RATE - time.time()))
                topic = f"topic-{random.randrange(TOPICS)}"
                message = orjson.dumps({"topic": topic, "id": f"timed-{number}", "ts": time.time()})
                producer.produce(name_of("visits"), message, topic)
                if random.random() < CLICK_RATE:
                    producer.produce(name_of("rewards"), message, topic)
                producer.poll(0)

        sender, latencies = threading.Thread(target=send), []
        sender.start()
        while len(latencies) < visits:
            if (decision := orjson.loads(consumer.poll(30).value()))["id"].startswith("timed"):
                latencies.append(1000 * (time.time() - decision["ts"]))
        sender.join()
        producer.flush()
        consumer.close()
    return np.percentile(latencies[RATE * WARM_UP_SECONDS :], [50, 99])


def main(broker: str, repeats: int) -> None:
    rounds = [{name: measure(name, broker) for name in ("relay", WORKER)} for _ in range(repeats)]
    p99 = {}
    for name in rounds[0]:
        median, p99[name] = (
            statistics.median(results[name][rank] for results in rounds) for rank in range(2)
        )
        figure(f"latency at {RATE:,} visits/s, median: {name}", median, "ms")
        figure(
            f"latency at {RATE:,} visits/s, p99: {name}",
            p99[name],
            "ms",
            at_most=50 if name == WORKER else None,
        )
    figure(f"latency p99: {WORKER} ÷ relay", p99[WORKER] / p99["relay"], "×", at_most=2)
