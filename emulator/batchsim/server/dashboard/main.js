// What the viewer has chosen, and the loop that keeps the page up to date.

const PHASES = ["waiting", "starting", "running", "stopping", "succeeded", "failed", "cancelled"];
const PAGE_SIZE = 25;
const POLL_MS = 1000;
const SLOWEST_POLL_MS = 3000;

const saved = JSON.parse(byId("saved").textContent);
const source = saved ? new SavedSource(saved) : new LiveSource();
// An offset of null follows the newest jobs.
const START = { parent: null, state: null, search: null, offset: null, instanceOffset: 0, chosen: null, zoom: null };
const choices = { ...START };
const drawn = { view: null, detail: null };
let latestRefresh = 0;
let pointerIsDown = false;

const actions = {
  choose: (chosen) => change({ chosen }),
  zoom: (zoom) => change({ zoom }),
  open(parent) {
    byId("search").value = "";
    change({ parent, state: null, search: null, offset: parent ? 0 : null, zoom: null });
  },
  async control(path, body) {
    try {
      await source.call("POST", path, body);
      await change({});
    } catch (error) {
      say("refusal", error.message);
    }
  },
};

function change(changes) {
  Object.assign(choices, changes);
  drawn.view = null;
  say("refusal", null);
  return refresh();
}

function say(id, message) {
  fill(byId(id), message).hidden = !message;
}

async function refresh() {
  const turn = ++latestRefresh;
  const { parent, state, search, offset, instanceOffset, chosen } = choices;
  try {
    const query = { parent: parent?.id ?? null, state, search, offset, limit: PAGE_SIZE, instance_offset: instanceOffset };
    const [view, detail] = await Promise.all([source.timeline(query), chosen && source.detail(chosen)]);
    if (turn !== latestRefresh) return;
    // The pages in view may have gone, with a reset or with time.
    if (offset && offset >= view.total) return change({ offset: null });
    if (instanceOffset && instanceOffset >= view.fleet.total) return change({ instanceOffset: 0 });
    say("trouble", null);
    byId("unlock").hidden = true;
    // Redrawing under the pointer would swallow its click.
    if (!pointerIsDown) draw(view, detail);
  } catch (error) {
    if (turn !== latestRefresh) return;
    // So may the job in view.
    if (error.status === 404 && (chosen || parent)) {
      await change(chosen ? { chosen: null } : START);
      return say("refusal", error.message);
    }
    byId("unlock").hidden = error.status !== 403;
    say("trouble", error.status === 403 ? null : error.message);
  }
}

/** Leaves alone what has not changed, so that selected text and tooltips survive a poll. */
function draw(view, detail) {
  const focused = document.activeElement.id;
  const texts = { view: JSON.stringify(view), detail: JSON.stringify(detail) };
  if (texts.detail !== drawn.detail) drawDetail(detail, actions);
  if (texts.view !== drawn.view) {
    drawHeadings(view);
    drawTimeline(view, choices.zoom ?? Scale.fitting(view.jobs, Date.parse(view.now)), choices.chosen, actions);
    drawFleet(view, choices.chosen, actions);
  }
  Object.assign(drawn, texts);
  byId(focused)?.focus({ preventScroll: true });
}

function drawHeadings({ now, mode, seed, counts, offset, total, fleet }) {
  const { parent, state } = choices;
  const all = Object.values(counts).reduce((sum, each) => sum + each, 0);
  const kept = saved?.jobs.filter((job) => !job.parent).length;
  const report = saved && (kept < all ? `saved report of ${count(kept)} of the jobs` : "saved report");
  fill(byId("now"), `${dayOf(now)} ${clockOf(now)}`);
  fill(byId("settings"), [`clock ${mode}`, `seed ${seed}`, report].map((text) => text && el("span.chip", {}, text)));
  const up = el("button.name", { id: "up", onclick: () => actions.open(null) }, "Jobs");
  fill(byId("crumbs"), parent ? [up, ` › ${parent.name}`] : "Jobs");

  // The counts are of top-level jobs, so a job's parts go without.
  const filter = (phase, number) =>
    el(`button.filter.${phase ?? ""}`,
      { id: `only-${phase ?? "all"}`, ariaPressed: String(phase === state), onclick: () => change({ state: phase, offset: parent ? 0 : null }) },
      phase ?? "all", !parent && el("b", {}, count(number ?? 0)));
  const phases = PHASES.filter((phase) => parent || counts[phase] || phase === state);
  fill(byId("phases"), filter(null, all), phases.map((phase) => filter(phase, counts[phase])));

  byId("fit").hidden = !choices.zoom;
  pager(byId("job-pages"), offset, PAGE_SIZE, total, (to) => change({ offset: to < total - PAGE_SIZE ? to : null, zoom: null }));
  pager(byId("instance-pages"), choices.instanceOffset, fleet.size, fleet.total, (to) => change({ instanceOffset: to }));
}

function onSubmit(id, action) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

async function poll() {
  const began = performance.now();
  if (!document.hidden) await refresh();
  // Explaining a job of 100,000 parts holds up the clients under test, so a slow answer is asked for less often.
  setTimeout(poll, Math.min(SLOWEST_POLL_MS, Math.max(POLL_MS, 20 * (performance.now() - began))));
}

onSubmit("controls", () => actions.control("clock/advance", { by: byId("by").value }));
onSubmit("unlock", () => {
  sessionStorage.setItem("token", byId("token").value);
  byId("token").value = "";
  actions.choose(null).then(() => byId("unlock").hidden || say("refusal", "That is not this server's token."));
});
byId("settle").onclick = () => actions.control("clock/settle");
byId("reset").onclick = () => {
  if (!confirm("Drop every job and go back to the start-up scenario?")) return;
  Object.assign(choices, START);
  byId("search").value = "";
  actions.control("reset");
};
byId("fit").onclick = () => actions.zoom(null);
byId("search").oninput = ({ target }) => change({ search: target.value.trim() || null, parent: null, offset: null, zoom: null });
addEventListener("keydown", ({ key }) => key === "Escape" && actions.choose(null));
addEventListener("resize", () => change({}));
addEventListener("pointerdown", ({ button }) => (pointerIsDown = button === 0), true);
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (pointerIsDown = false), true);

document.body.classList.toggle("saved", Boolean(saved));
saved ? refresh() : poll();
