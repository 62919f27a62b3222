import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*arguments, **options):
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("site", ["http_site.py", "kafka_site.py"])
def test_the_site_learns_its_best_arm(site, start_worker, kafka_cluster):
    worker = start_worker("--partitions", 1, "--deadline", 10)
    where = [worker.url] if site == "http_site.py" else [kafka_cluster.broker, kafka_cluster.app]
    shown = run(ROOT / "examples" / site, *where).split()
    assert len(shown) == 300
    assert Counter(shown[100:]).most_common(1)[0][0] == "bowie"


def test_the_plugin_serves_a_users_own_test(kafka_broker):
    environment = os.environ | {"STREAMAPP_TEST_BROKER": kafka_broker}
    report = run(
        "-m", "pytest", "-p", "streamapp.testing", "examples/test_my_site.py", cwd=ROOT, env=environment
    )
    assert "1 passed" in report


@pytest.mark.parametrize("example", ["http_site.py", "kafka_site.py", "test_my_site.py"])
def test_the_docs_show_the_example_as_it_is(example):
    docs = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert (ROOT / "examples" / example).read_text() in docs
