"""`--help`, a worker's start, an idle worker, and `replay`."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import figure
from benchmarks.in_process import write_log
from benchmarks.jobs import WORKER, launch, running


def seconds_for(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "streamapp", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def main(broker: str, repeats: int) -> None:
    figure("streamapp --help", statistics.median(seconds_for("--help") for _ in range(9)), "s", at_most=0.3)
    with running(WORKER, broker) as job, tempfile.TemporaryDirectory() as folder:
        starts = []
        for _ in range(repeats):
            job.process.terminate()
            job.process.wait()
            job.send(1, 1)
            started, job.process = time.perf_counter(), launch(WORKER, job.cluster, folder)
            job.wait_for_decisions()
            starts.append(time.perf_counter() - started)
        figure("worker start to first decision", statistics.median(starts), "s", at_most=5)

        time.sleep(3)
        before = job.cpu_seconds()
        time.sleep(20)
        figure("an idle worker's CPU", 100 * (job.cpu_seconds() - before) / 20, "%", at_most=3)

        write_log(log := Path(folder, "log.csv"), 100_000)
        seconds = seconds_for("replay", log, "--top", 10, "--broker", broker, "--app", job.cluster.app)
        figure("replay of 100,000 rows", 100_000 / seconds, "visits/s")
