"""Events a CPU-second on a backlog in Apache Kafka, beside Quix Streams and a usual Faust agent."""

import time
from functools import partial

from benchmarks.figures import figure, medians
from benchmarks.jobs import WORKER, running

# Stale visits would be cheaper, as nothing is learned from them. The job is frozen while its backlog is made.
FLAGS = ("--max-lag", 3600, "--session-timeout", 300, "--stall-timeout", 600)
# Every job checkpoints on a timer, and is charged for the one that follows its last decision.
SETTLING_SECONDS = 6


def drain(name: str, broker: str, visits: int, topics: int) -> float:
    with running(name, broker, *(FLAGS if name == WORKER else ())) as job:
        time.sleep(2)
        job.process.suspend()
        events, before = job.send(visits, topics), job.cpu_seconds()
        job.process.resume()
        job.wait_for_decisions()
        time.sleep(SETTLING_SECONDS)
        return events / (job.cpu_seconds() - before)


def main(broker: str, repeats: int, visits: int = 1_000_000) -> None:
    for topics, target in ((1, 2), (1000, 2), (100_000, 1)):
        contenders = {name: partial(drain, name, broker, visits, topics) for name in (WORKER, "quix_job")}
        if topics <= 1000:
            contenders["faust_job"] = partial(drain, "faust_job", broker, visits // 25, topics)
        speeds = medians(contenders, repeats)
        for name, speed in speeds.items():
            figure(f"{topics:,} topics: {name}", speed, "/CPU-s")
            if name != WORKER:
                least = target if name == "quix_job" else 25
                figure(f"{topics:,} topics: {WORKER} ÷ {name}", speeds[WORKER] / speed, "×", at_least=least)
