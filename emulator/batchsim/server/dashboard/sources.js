// Where the data comes from: the control API, or the copy inside a saved report. Both answer the same questions.

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

class LiveSource {
  async call(method, path, body) {
    const token = sessionStorage.getItem("token");
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
      throw new Refusal(503, "The server does not answer. This is the last that was seen of it.");
    });
    const answer = await response.json();
    if (!response.ok) throw new Refusal(response.status, answer.error);
    return answer;
  }

  timeline(query) {
    const given = Object.entries(query).filter(([, value]) => value !== null);
    return this.call("GET", `timeline?${new URLSearchParams(given)}`);
  }

  detail(id) {
    return this.call("GET", `jobs/${encodeURIComponent(id)}/detail`);
  }
}

class SavedSource {
  constructor(saved) {
    this.saved = saved;
  }

  async timeline({ parent, state, search, offset, limit }) {
    const { overview, jobs } = this.saved;
    const found = jobs
      .filter((job) => (search ? job.id === search || job.name === search : job.parent === parent))
      .filter((job) => !state || job.phase === state);
    offset ??= Math.max(0, found.length - limit);
    const fleet = { ...overview.fleet, total: overview.fleet.instances.length };
    return { ...overview, fleet, offset, total: found.length, jobs: found.slice(offset, offset + limit) };
  }

  async detail(id) {
    if (!Object.hasOwn(this.saved.details, id)) throw new Refusal(404, "This report does not hold that job.");
    return this.saved.details[id];
  }
}
