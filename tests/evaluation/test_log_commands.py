import json

import numpy as np
import pytest

from streamapp.cli import main

ARMS = ["<img src=x onerror=alert(1)>", "007"]


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    times = 1.7e9 + np.cumsum(random.exponential(np.repeat([1, 0.05, 1], 600)))
    arms = random.integers(0, 2, len(times))
    clicks = random.random(len(times)) < np.where(arms, 0.6, 0.1)
    rows = (f"{ts},{ARMS[arm]},{click}" for ts, arm, click in zip(times, arms, clicks, strict=True))
    (tmp_path / "log.csv").write_text("\n".join(["ts,item,click", *rows]))

    def run(line):
        monkeypatch.setattr("sys.argv", ["streamapp", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or capsys.readouterr().out

    return run


def test_backtest_prints_one_object_and_writes_a_report(run, tmp_path):
    result = json.loads(run("backtest log.csv --policy thompson --policy uniform --json --report r.html"))
    assert (result["events"], sorted(result["arms"])) == (1800, sorted(ARMS))
    assert result["policies"]["uniform"]["mean_reward"] == pytest.approx(0.5, abs=0.02)
    assert "evaluate" in result["warnings"][0]
    page = (tmp_path / "r.html").read_text()
    assert "Lift of thompson" in page
    assert ">Burst<" in page
    assert "&lt;img" in page
    assert "<img" not in page


def test_evaluate_refuses_without_propensities_unless_told(run, tmp_path):
    assert "--assume-uniform" in run("evaluate log.csv --policy thompson")
    result = json.loads(run("evaluate log.csv --policy thompson --assume-uniform --json --report r.html"))
    thompson = result["policies"]["thompson"]
    assert [thompson[name] for name in ("ips", "snips", "replay")] == pytest.approx([0.6] * 3, abs=0.06)
    assert thompson["effective_samples"] == pytest.approx(900, rel=0.1)
    assert "thompson would have earned an estimated" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("command", ["backtest", "evaluate"])
@pytest.mark.parametrize("rows", ["5,x,a,0,1", "5,x,a,0,0.5\n5,x,b,0,0.5\n6,y,a,1,1"])
def test_the_smallest_logs_give_a_table_and_a_report(run, tmp_path, command, rows):
    (tmp_path / "tiny.csv").write_text(f"ts,topic,arm,reward,propensity\n{rows}")
    assert "thompson" in run(
        f"{command} tiny.csv --policy thompson --policy uniform --runs 1 --report r.html"
    )
    assert "Topic: x" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("backtest missing.csv", "missing.csv"),
        ("backtest log.csv --report log.csv", "overwrite"),
        ("backtest log.csv --report nowhere/r.html", "folder"),
        ("backtest log.csv --policy bmab-oracle", "only in `simulate`"),
        ("backtest log.csv --policy bmab:width=3", "width"),
        ("backtest log.csv --fit-share 0.5 --loyal-rate 1", "not both"),
        ("evaluate log.csv --reward-column=", "no rewards"),
        ("replay log.csv --speed 0", "--speed"),
        ("export out.xlsx", ".parquet"),
    ],
)
def test_mistakes_get_one_line(run, line, message):
    error = run(line)
    assert message in error
    assert "\n" not in error
