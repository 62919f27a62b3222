// Names come from users, so they enter the page only as text nodes.

const REFRESH_MS = 1000, MOST_TOPICS = 100, MOST_ARMS = 50;
const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const count = (value) => value.toLocaleString("en");
const rate = (value) => value?.toLocaleString("en", { maximumSignificantDigits: 3 }) ?? "unknown";
const percent = (value) => `${(100 * value).toFixed(value > 0 && value < 0.01 ? 2 : 1)}%`;
const signed = (value) => (value > 0 ? "+" : "") + percent(value);
function clock(ts) {
  const date = new Date(1000 * ts);
  return Math.abs(Date.now() - date) < 12 * 3600e3 ? date.toLocaleTimeString() : date.toLocaleString();
}

function showTopics(topics, total, selected) {
  const links = topics.map(({ topic, state, visits }) =>
    html("li", {}, html("a", { href: `#${new URLSearchParams({ topic })}`, "aria-current": topic === selected },
      html("span", {}, topic),
      state === "curious" ? html("span", { class: state }, "burst") : html("span", { class: "note" }, count(visits)))));
  // Replacing a link would take the keyboard's focus from it.
  if (!$("topics").querySelector(":focus-visible, :active")) $("topics").replaceChildren(...links);
  $("more").textContent = total > topics.length ? `and ${count(total - topics.length)} more` : "";
}

function showTraffic(points) {
  const chart = $("traffic"), { width, height } = chart.getBoundingClientRect();
  if (points.length < 2) return chart.replaceChildren(svg("text", { x: 0, y: 30 }, "Too few visits to draw yet."));
  const left = 52, top = 10, bottom = height - 22, first = points[0].ts, span = points.at(-1).ts - first || 1;
  const peak = Math.max(...points.slice(1).flatMap((point) => [point.rate, point.baseline ?? 0])) || 1;
  const unit = 10 ** Math.floor(Math.log10(peak / 4));
  const step = unit * [1, 2, 5, 10].find((multiple) => 4 * multiple * unit >= peak), steps = Math.ceil(peak / step);
  const x = (ts) => left + ((width - left) * (ts - first)) / span;
  const y = (value) => bottom - ((bottom - top) * value) / (steps * step);
  // A point describes the stretch that ends at it.
  const stretches = points.slice(1).map((point, index) => ({ ...point, from: x(points[index].ts), to: x(point.ts) }));
  const line = (field) => svg("polyline", {
    class: field,
    points: stretches.filter((s) => s[field] !== null).map((s) => `${s.from},${y(s[field])} ${s.to},${y(s[field])}`).join(" "),
  });
  chart.replaceChildren(
    ...stretches.filter((s) => s.state === "curious").map((s) =>
      svg("rect", { class: "burst", x: s.from, width: s.to - s.from, y: top, height: bottom - top })),
    ...Array.from({ length: steps + 1 }, (_, index) => index * step).flatMap((value) => [
      svg("line", { class: "grid", x1: left, x2: width, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, rate(value))]),
    ...["start", "middle", "end"].map((anchor, index) => {
      const ts = first + (span * index) / 2;
      return svg("text", { x: x(ts), y: height - 4, "text-anchor": anchor }, clock(ts));
    }),
    line("baseline"), line("rate"));
}

function showArms(arms, pin) {
  const all = Object.entries(arms).sort(([, a], [, b]) => b.active - a.active || b.share - a.share);
  // The busiest are shown, in an order that stays still.
  const rows = all.slice(0, MOST_ARMS).sort(([first, a], [second, b]) =>
    b.active - a.active || first.localeCompare(second, "en", { numeric: true }));
  const scale = Math.max(...rows.map(([, arm]) => arm.interval[1])) || 1;
  const bar = (from, to, kind) =>
    svg("rect", { class: kind, x: percent(from), width: percent(to - from), y: 2, height: 10, rx: 3 });
  const gauge = (...marks) => html("td", {}, svg("svg", { "aria-hidden": true }, bar(0, 1, "track"), ...marks));
  $("arms").replaceChildren(...rows.map(([name, { active, estimate, interval: [low, high], share, shown }]) =>
    html("tr", { class: active ? "" : "retired" },
      html("td", {}, name, html("span", { class: "note" }, name === pin ? " (pinned)" : active ? "" : " (not offered)")),
      html("td", {}, percent(estimate), html("span", { class: "note" }, ` (${percent(low)} to ${percent(high)})`)),
      gauge(bar(low / scale, high / scale, "interval"), svg("circle", { cx: percent(estimate / scale), cy: 7, r: 5 })),
      html("td", {}, percent(share)),
      gauge(bar(0, share, "share")),
      html("td", {}, count(shown)))));
  $("more-arms").textContent = all.length > rows.length ? `and ${count(all.length - rows.length)} more` : "";
}

function liftText(holdout) {
  if (!holdout) return "No outcomes have settled in both groups yet.";
  const group = ({ mean_reward, outcomes }) => `${percent(mean_reward)} of ${count(outcomes)}`;
  const lift = holdout.lift === null ? "Too few rewards to tell"
    : `${signed(holdout.lift)} (95% interval ${holdout.lift_interval.map(signed).join(" to ")})`;
  return `${lift}: the policy earned ${group(holdout.served)}, the holdout ${group(holdout.held_out)}.`;
}

function changeText(change) {
  if (change.kind === "reward_shift") {
    return `The reward rate of ${change.arm} went from ${percent(change.before)} to ${percent(change.after)}`;
  }
  const edge = change.kind === "burst_start" ? "began" : "ended";
  return `A burst ${edge}: ${rate(change.rate)} visits/s against a baseline of ${rate(change.baseline)}`;
}

function showTopic(topic) {
  const { settings } = topic;
  $("name").textContent = topic.topic;
  $("state").className = topic.state;
  $("state").textContent = topic.state === "curious" ? "curious: in a burst" : "loyal";
  $("settings").textContent = `Policy ${topic.policy}, reward window ${count(settings.reward_window)} s`
    + (settings.holdout ? `, holdout ${percent(settings.holdout)}` : "");
  const figures = {
    "Visits": count(topic.visits),
    "Rewards": count(topic.rewards),
    "Reward a visit": percent(topic.reward_sum / (topic.visits || 1)),
    "Latest visits/s": rate(topic.traffic.at(-1)?.rate ?? topic.rate),
    "Baseline": rate(topic.baseline),
    "Bursts": count(topic.bursts),
  };
  $("figures").replaceChildren(...Object.entries(figures).map(([label, value]) =>
    html("div", {}, html("dt", {}, label), html("dd", {}, value))));
  showTraffic(topic.traffic);
  showArms(topic.arms, settings.pin);
  $("holdout").hidden = !topic.holdout && !settings.holdout;
  $("lift").textContent = liftText(topic.holdout);
  const changes = topic.changes.map((change) => html("li", {}, html("time", {}, clock(change.ts)), changeText(change)));
  $("changes").replaceChildren(...(changes.length ? changes.reverse() : [html("li", { class: "note" }, "None yet.")]));
}

async function get(path) {
  // Not a relative URL: fetch refuses those in a page whose address holds a login.
  const response = await fetch(new URL(path, location.origin + location.pathname), { signal: AbortSignal.timeout(10_000) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Listing makes the workers go through all their topics, so a list that came slowly is kept for longer.
let listed = { expires: 0 };
async function list(search) {
  if (search !== listed.search || performance.now() > listed.expires) {
    const start = performance.now();
    const answer = await get(`v1/topics?${new URLSearchParams({ search, limit: MOST_TOPICS })}`);
    listed = { ...answer, search, expires: start + Math.min(30_000, 50 * (performance.now() - start)) };
  }
  return listed;
}

let latest = 0, timer;
async function refresh() {
  const mine = ++latest;
  clearTimeout(timer);
  try {
    const search = $("filter").value;
    const { topics, total } = await list(search);
    const selected = new URLSearchParams(location.hash.slice(1)).get("topic") ?? topics[0]?.topic;
    if (mine !== latest) return;
    showTopics(topics, total, selected);
    const topic = selected && (await get(`v1/topics/${encodeURIComponent(selected)}`));
    if (mine !== latest) return;
    $("topic").hidden = !topic;
    $("status").textContent = topic ? "" : search ? "No topic matches." : "No topics yet. One appears with its first visit.";
    if (topic) {
      history.replaceState(null, "", `#${new URLSearchParams({ topic: selected })}`);
      showTopic(topic);
    }
  } catch (error) {
    if (mine === latest) $("status").textContent = `Not up to date: ${error.message}`;
  } finally {
    if (mine === latest && !document.hidden) timer = setTimeout(refresh, REFRESH_MS);
  }
}

addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
$("filter").addEventListener("input", refresh);
$("find").addEventListener("submit", (event) => {
  event.preventDefault();
  // The list holds only the busiest topics, so any other is opened by its full name.
  location.hash = $("topics").querySelector("a")?.hash ?? new URLSearchParams({ topic: $("filter").value });
});
refresh();
