// The side panel: a job's explanation, events and log.

function drawDetail(detail, actions) {
  const panel = byId("detail");
  panel.hidden = !detail;
  if (!detail) return;
  const { job, explanation, history, log } = detail;
  const unfolded = new Set([...panel.querySelectorAll("details[open]")].map((node) => node.id));
  const facts = { id: job.id, queue: job.queue, definition: job.definition, ...prefixed("label ", job.labels) };
  const control = (verb, text, title) =>
    el("button.live.danger", { id: verb, title, onclick: () => actions.control(`jobs/${encodeURIComponent(job.id)}/${verb}`) }, text);
  fill(panel,
    el("div.title", {},
      cloudBadge(job.cloud),
      el("h2", { title: job.name }, job.name),
      stateBadge(job),
      el("button.close", { id: "close", ariaLabel: "Close", onclick: () => actions.choose(null) }, "×"),
    ),
    el("dl", {}, Object.entries(facts).map(([name, value]) => value && [el("dt", {}, name), el("dd", {}, value)])),
    el("div.actions", {},
      !job.done && job.cloud !== "oci" && control("preempt", "Preempt", "Reclaim the spot instance that it runs on"),
      !job.done && job.cloud === "oci" && control("cancel", "Cancel", "Cancel the work request"),
      job.children > 0 && el("button", { id: "open", onclick: () => actions.open(job) }, `Show ${plural(job.children, "part")}`),
    ),
    el("h3", {}, "Explanation"),
    el("div", { id: "explanation" }, explanation.split("\n").map((line) => el("p", {}, line.replace(/^ {2}/, "")))),
    el("h3", {}, "Events"),
    el("ol", { id: "history" }, history.map((entry, number) => historyItem(entry, `event-${job.id}-${number}`, unfolded))),
    !history.length && el("p.quiet", {}, "The journal no longer reaches back to this job."),
    el("h3", {}, "Log"),
    el("div", { id: "log" }, log.lines.map((line) => logLine(line))),
    !log.lines.length && el("p.quiet", {}, "It has printed nothing."),
    (log.more || log.dropped > 0) && el("p.quiet", {}, "It printed more than is shown here."),
  );
}

function prefixed(prefix, fields) {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [prefix + name, value]));
}

/** A change of state, which unfolds into what the cloud published about it. */
function historyItem({ time, to, reason, events }, id, unfolded) {
  const line = [el("time", { title: time }, clockOf(time)), el("span", {}, el("b", {}, to), reason && el("span.quiet", {}, ` ${reason}`))];
  if (!events.length) return el("li", {}, el("div.line", {}, line));
  const published = events.map((event) => el("pre", {}, JSON.stringify(event, null, 2)));
  return el("li", {}, el("details", { id, open: unfolded.has(id) }, el("summary.line", {}, line), published));
}

function logLine({ time, job, attempt, text }) {
  return el("div.line", { title: `${job}, attempt ${attempt}` }, el("time", {}, clockOf(time)), el("span", {}, text));
}
