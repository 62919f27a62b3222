"""A topic's state as plain data, for `inspect`, the HTTP API and `Engine.describe`."""

import math
from typing import Any

import msgspec
import numpy as np

from streamapp.engine import steps
from streamapp.engine.layout import HISTORY_POINTS
from streamapp.engine.topic import Topic

_Z_95 = 1.959964


def summarise(topic: Topic) -> dict[str, Any]:
    head = topic.block["head"]
    return {
        "topic": topic.name,
        "policy": topic.profile.settings.policy,
        "state": "curious" if head["curious"] else "loyal",
        "visits": int(head["counts"]["visits"]),
        "rewards": int(head["counts"]["rewards"]),
        "rate": float(head["bursts"]["rate"]) or None,
        "baseline": topic.profile.settings.loyal_rate or float(head["bursts"]["baseline"]) or None,
    }


def describe(topic: Topic) -> dict[str, Any]:
    head = topic.block["head"]
    counts = head["counts"]
    return summarise(topic) | {
        **{
            name: counts[name].item()
            for name in ("reward_sum", "expired", "voided", "stale", "bursts", "shifts")
        },
        "open_decisions": topic.held,
        "arms": _arms(topic),
        "holdout": _lift(counts["served"], counts["held_out"]),
        "settings": msgspec.json.decode(msgspec.json.encode(topic.profile.settings)),
        "traffic": _traffic(head["history"]),
        "changes": msgspec.to_builtins(topic.recent_changes()),
    }


def _arms(topic: Topic) -> dict[str, dict[str, Any]]:
    from scipy.special import betaincinv  # slow to import

    block, own = topic.block, topic.profile.settings.arms
    offered = {topic.arms[slot] for slot in block["eligible"][: block["head"]["eligible"]]}
    if block["head"]["offers_own_arms"]:  # which a control may have changed since the last visit
        offered = set()
    recent = float(block["arms"]["recent"].sum()) or 1.0
    rows = {}
    for slot, name in enumerate(topic.arms):
        arm = block["arms"][slot]
        belief = steps.estimate(topic.address, slot)
        rows[name] = (
            arm["shown"].item(),
            arm["rewards"].item(),
            arm["reward_sum"].item(),
            arm["recent"].item(),
            belief,
        )
    for name in own:
        rows.setdefault(name, (0, 0, 0.0, 0.0, (1.0, 1.0)))
    return {
        name: {
            "active": name in own or name in offered,
            "shown": shown,
            "rewards": rewards,
            "reward_sum": reward_sum,
            "share": showings / recent,
            "estimate": belief[0] / sum(belief),
            "interval": betaincinv(*belief, [0.025, 0.975]).tolist(),
        }
        for name, (shown, rewards, reward_sum, showings, belief) in rows.items()
    }


def _group(group: Any) -> tuple[dict[str, Any], float]:
    """A group's mean reward, and that mean's variance."""
    outcomes, total, squares = group.item()
    # One success and one failure more keep the interval honest while clicks are few (Agresti and Caffo).
    padded = outcomes + 2
    variance = ((squares + 1) / padded - ((total + 1) / padded) ** 2) / padded
    return {"outcomes": int(outcomes), "mean_reward": total / outcomes}, variance


def _lift(served: Any, held_out: Any) -> dict[str, Any] | None:
    """The policy's settled outcomes against the holdout's, with 95% intervals."""
    if not served["outcomes"] or not held_out["outcomes"]:
        return None
    (policy, policy_variance), (holdout, holdout_variance) = _group(served), _group(held_out)
    ours, theirs = policy["mean_reward"], holdout["mean_reward"]
    margin = _Z_95 * math.sqrt(policy_variance + holdout_variance)
    lift = interval = None
    if ours and theirs:
        spread = _Z_95 * math.sqrt(policy_variance / ours**2 + holdout_variance / theirs**2)
        lift = ours / theirs - 1
        interval = [ours / theirs * math.exp(min(side, 700)) - 1 for side in (-spread, spread)]
    return {
        "served": policy,
        "held_out": holdout,
        "difference": ours - theirs,
        "difference_interval": [ours - theirs - margin, ours - theirs + margin],
        "lift": lift,
        "lift_interval": interval,
    }


def _traffic(history: Any) -> list[dict[str, Any]]:
    """Each point gives the rate over the stretch that ends at its `ts`."""
    points = int(history["points"])
    order = np.arange(max(0, points - HISTORY_POINTS), points) % HISTORY_POINTS
    times = history["ts"][order]
    order = order[times <= np.minimum.accumulate(times[::-1])[::-1]]  # drops points dated in the future
    return [
        {
            "ts": history["ts"][point].item(),
            "rate": history["rate"][point].item(),
            "baseline": history["baseline"][point].item() or None,
            "state": "curious" if history["curious"][point] else "loyal",
        }
        for point in order
    ]
