// Making elements and writing values. Text only ever enters the page as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);

/** `el("span.quiet", {title}, "text")`. Children may be nested arrays; null, false and "" are left out. */
function el(selector, { style, ...properties } = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes.filter(Boolean));
  Object.assign(node.style, style);
  return fill(node, ...children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

const CLOUDS = { aws: "AWS", google: "GCP", oci: "OCI" };
const UNITS = { d: 86400e3, h: 3600e3, m: 60e3, s: 1e3 };

const cloudBadge = (cloud) => el(`span.cloud.${cloud}`, {}, CLOUDS[cloud]);
const stateBadge = (job) => el(`span.state.${job.phase}`, { title: job.reason ?? "" }, job.state);
const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${100 * share}%`;
const dayOf = (time) => new Date(time).toISOString().slice(0, 10);
const clockOf = (time) => new Date(time).toISOString().slice(11, 19);

/** The two largest units: 1h30m. */
function duration(ms) {
  const parts = Object.entries(UNITS).map(([unit, size]) => {
    const whole = Math.floor(ms / size);
    ms %= size;
    return whole ? whole + unit : "";
  });
  const first = parts.findIndex(Boolean);
  return first < 0 ? "0s" : parts.slice(first, first + 2).join("");
}

/** First, previous, next and last. `go` is given the new offset. */
function pager(node, offset, size, total, go) {
  const last = Math.max(0, total - size);
  const step = (text, name, to) =>
    el("button", { id: `${node.id}-${name}`, ariaLabel: name, disabled: to === offset, onclick: () => go(to) }, text);
  fill(node, (total > size || offset > 0) && [
    el("span.quiet", {}, `${count(offset + 1)}–${count(Math.min(total, offset + size))} of ${count(total)}`),
    step("«", "first", 0),
    step("‹", "previous", Math.max(0, offset - size)),
    step("›", "next", Math.min(last, offset + size)),
    step("»", "last", last),
  ]);
}
