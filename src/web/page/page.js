// The status page. Names, reasons and records are untrusted, so they enter the document only as text nodes.

const $ = (id) => document.getElementById(id);
const CHART_SECONDS = 120;
const PAGE = 50;

let flow = null;       // The report on the flow that is shown.
let before = "";       // The id above the page of history.
let listing = null;    // The last answer of api/files.
let listedAt = 0;

function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

// Leaves what is unchanged alone, so that a selection or a click in progress survives a refresh.
function fill(parent, children) {
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

const count = (number) => number.toLocaleString();
const brief = (number) => number.toLocaleString(undefined, {notation: "compact", maximumSignificantDigits: 3});
const moment = (seconds) => new Date(seconds * 1000).toLocaleString(undefined, {dateStyle: "medium", timeStyle: "short"});
const state = (name) => el("span", {className: `state ${name}`}, name.replace("_", " "));

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1) * 1.0005) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function duration(seconds) {
  const [unit, length] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.max(1, Math.round(seconds / length))} ${unit}`;
}

async function call(path, parameters = {}, method = "GET") {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/${path}?${new URLSearchParams({flow: flow?.name ?? "", ...parameters})}`,
                               {method, headers: token ? {Authorization: `Bearer ${token}`} : {}});
  $("login").hidden = response.status !== 401;
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json()).error), {status: response.status});
}

const get = async (path, parameters) => (await call(path, parameters)).json();

function tell(message) {
  $("notice").hidden = !message;
  $("notice").textContent = message;
}

const button = (label, action) => el("button", {onclick: () => act(action)}, label);

let complainsUntil = 0;

async function act(action) {
  try {
    await action();
    await refresh(true);
  } catch (error) {
    tell(error.message);
    complainsUntil = Date.now() + 8000;
  }
}

// The mean of a column of `throughput` over the last whole seconds.
function rate(column) {
  const recent = flow.throughput.filter(([time]) => time < flow.now && time >= flow.now - 5);
  return recent.length === 0 ? 0 : recent.reduce((sum, second) => sum + second[column], 0) / (flow.now - recent[0][0]);
}

function showSummary() {
  document.title = `${flow.name} · millrace`;
  $("name").textContent = flow.name;
  fill($("phase"), [state(flow.phase)]);
  $("pause").textContent = flow.paused ? "Resume" : "Pause";
  $("pause").hidden = flow.phase === "stopped";

  const {replay, backlog} = flow;
  const replayed = replay && (replay.running ? "under way" : replay.error ??
    `${count(replay.delivered)} delivered, ${count(replay.filtered)} filtered, ${count(replay.rejected)} rejected again`);
  fill($("alerts"), [
    flow.error && el("p", {className: "alert"}, flow.error),
    ...flow.overdue.map(({match, due}) => el("p", {className: "alert"}, `No file ${match} had come by ${moment(due)}.`)),
    replay && el("p", {className: replay.error ? "alert" : "alert news"}, `Replay of ${replay.file}: ${replayed}`),
  ].filter(Boolean));

  const tile = (name, value, note, className = "") =>
    el("div", {}, el("dt", {}, name), el("dd", {}, el("b", {className}, value), el("small", {}, note)));
  fill($("tiles"), [
    tile("Rate", `${brief(rate(1))}/s`, `${size(rate(2))}/s`),
    tile("Delivered", brief(flow.delivered), `of ${count(flow.read)} read`),
    tile("Rejected", brief(flow.rejected), `and ${count(flow.filtered)} filtered`, flow.rejected ? "bad" : ""),
    tile("Files completed", count(flow.files_completed), `and ${count(flow.files_failed)} failed`),
    tile("Files to read", count(backlog.files),
         backlog.since ? `${size(backlog.bytes)}, for ${duration(flow.now - backlog.since)}` : "no backlog"),
  ]);
}

function branch(node, className = "") {
  const children = [...node.next.map((next) => branch(next)), ...node.on_error.map((next) => branch(next, "handler"))];
  return el("div", {className: `branch ${className}`},
    el("div", {className: `node ${node.kind}`, title: node.title ?? node.target},
      el("b", {}, node.name), node.target && el("small", {}, node.target), el("span", {}, count(node.rows)),
      node.rejected > 0 && el("small", {className: "bad"}, `${count(node.rejected)} rejected`)),
    children.length > 0 && el("div", {className: "branches"}, children));
}

function showDiagram() {
  const root = (name, rows, next, rest) => branch({name, rows, next, kind: "source", target: "", on_error: [], ...rest});
  const source = flow.source ?? "";
  fill($("diagram"), [
    root("source", flow.read, flow.steps, {target: source.split("/").pop(), title: source, rejected: flow.rejected_at_parse}),
    flow.on_complete.length > 0 && root("on complete", flow.files_completed, flow.on_complete),
    flow.on_failure.length > 0 && root("on failure", flow.files_failed, flow.on_failure),
  ].filter(Boolean));
}

function showChart() {
  const bySecond = new Map(flow.throughput.map(([time, records]) => [time, records]));
  const values = Array.from({length: CHART_SECONDS + 1}, (_, i) => bySecond.get(flow.now - 1 - CHART_SECONDS + i) ?? 0);
  const peak = Math.max(...values);
  const line = `M${values.map((value, i) => `${i} ${39.5 - 38.5 * value / (peak || 1)}`).join("L")}`;
  $("line").setAttribute("d", line);
  $("area").setAttribute("d", `${line}V40H0Z`);
  $("peak").textContent = peak ? `peak ${brief(peak)}` : "";
}

function fileRow(file) {
  const live = flow.reading?.id === file.id && file.id ? flow.reading : file;
  const isRead = file.started !== undefined;
  const left = live !== file && rate(2) > 0 && live.size >= live.offset ? `, ${duration((live.size - live.offset) / rate(2))} left` : "";
  const total = (name, className = "") => {
    const cell = el("td", {className}, isRead && !file.is_archive && count(file[name]));
    cell.dataset.label = name;
    return cell;
  };
  const row = el("tr", {},
    el("td", {}, file.name,
      file.status === "running" && live.size > 0 && [
        el("progress", {max: live.size, value: live.offset}),
        el("small", {}, `${Math.floor(100 * Math.min(1, live.offset / live.size))}%${left}`)],
      file.error && el("small", {className: "bad"}, file.error),
      file.rejected_results > 0 && el("small", {className: "bad"}, `groups or other results rejected: ${count(file.rejected_results)}`),
      file.duplicate_of && el("small", {}, `a duplicate of ${file.duplicate_of}`),
      file.why && el("small", {}, file.why)),
    el("td", {title: file.moved_to ? `moved to ${file.moved_to}` : ""}, state(file.status),
      file.status === "failed" && !file.member_of && button("Retry", () => call("retry", {id: file.id}, "POST"))),
    total("delivered"), total("filtered"), total("rejected", file.rejected ? "bad" : ""),
    el("td", {}, live.size > 0 && size(live.size)),
    el("td", {}, isRead && moment(file.finished ?? file.started)));
  row.dataset.id = file.id;
  return row;
}

function showFiles() {
  const {files, more, nodes} = listing;
  const {reading} = flow;
  const isFiltered = $("search").value || $("status").value;
  // A file is in the ledger only from its first commit.
  const begun = reading && !before && !isFiltered && !files.some(({id}) => id === reading.id) ? [{...reading, status: "running"}] : [];
  const unread = before ? [] : listing.unread.filter(({name}) => name !== reading?.name).slice(0, isFiltered ? PAGE : 8);
  const order = (file) => file.status === "running" ? 0 : file.id ? 2 : file.status === "waiting" ? 1 : 3;
  const rows = [...begun, ...unread, ...files].sort((a, b) => order(a) - order(b));
  fill($("files"), rows.map(fileRow));
  const hidden = listing.unread_count - unread.length;
  $("files-note").textContent = rows.length === 0 ? "No files." : !before && hidden > 1 ? `${count(hidden)} more are waiting or ignored.` : "";
  $("older").hidden = !more;
  $("newest").hidden = !before;

  $("nodes-card").hidden = nodes.length === 0;
  fill($("nodes"), nodes.map((node) => el("li", {}, state(node.status), el("b", {}, node.node),
    el("small", {}, `lane ${node.lane}, epoch ${node.epoch}`),
    el("span", {}, files.find((file) => file.lane === node.lane && file.status === "running")?.name))));
}

async function download(file) {
  const pieces = [];
  for (let offset = "0"; offset;) {
    const response = await call("download", {file, offset});
    pieces.push(await response.blob());
    offset = response.headers.get("Millrace-Next-Offset");
  }
  const href = URL.createObjectURL(new Blob(pieces));
  el("a", {href, download: file.split("/").pop()}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

async function openRejects(details, file) {
  const {groups, partial} = await get("rejects", {file});
  details.replaceChildren(details.firstChild,
    ...groups.map((group) => el("div", {className: "group"},
      el("b", {}, `${count(group.count)}${partial ? "+" : ""} × `), group.reason, el("small", {}, group.at),
      group.examples.map(({line, raw, reason}) => el("pre", {title: reason}, line ? `line ${line}: ${raw}` : raw)))),
    el("div", {className: "actions"},
      button("Download", () => download(file)), button("Replay", () => call("replay", {file}, "POST"))));
}

// Each file keeps its element, and so stays open, for as long as it is listed.
function showRejects({files, count: total}) {
  const text = $("search").value.toLowerCase();
  const shown = files.filter(({name}) => name.toLowerCase().includes(text)).slice(0, 20);
  const existing = new Map([...$("rejects").children].map((details) => [details.dataset.key, details]));
  const elements = shown.map(({name, size: bytes, modified}) => {
    const key = `${flow.name}/${name}`;
    const details = existing.get(key) ?? el("details", {}, el("summary", {}, name, el("small")));
    details.dataset.key = key;
    details.ontoggle = () => details.open && act(() => openRejects(details, name));
    details.querySelector("small").textContent = `${size(bytes)}, ${moment(modified)}`;
    return details;
  });
  if ([...existing.keys()].join() !== elements.map(({dataset}) => dataset.key).join()) $("rejects").replaceChildren(...elements);
  $("rejects-card").hidden = total === 0;
  $("rejects-note").textContent = shown.length < total ? `${shown.length} of ${count(total)} files` : "";
}

async function refresh(isUrgent = false) {
  const {flows} = await get("flows");
  const last = flow;
  flow = flows.find(({name}) => `#${encodeURIComponent(name)}` === location.hash) ?? flows[0];
  $("flow").hidden = !flow;
  if (!flow) return;
  fill($("flows"), flows.length < 2 ? [] : flows.map(({name, phase}) =>
    el("a", {href: `#${encodeURIComponent(name)}`, className: `state ${phase}`, title: phase, ariaCurrent: name === flow.name}, name)));
  showSummary();
  showDiagram();
  showChart();

  const hasNews = isUrgent || last?.name !== flow.name || Date.now() - listedAt > 5000;
  if (hasNews || last.commits !== flow.commits) {
    const wanted = () => ({search: $("search").value, status: $("status").value, before, limit: PAGE});
    const asked = wanted();
    const answer = await get("files", asked);
    if (listing === null || JSON.stringify(asked) === JSON.stringify(wanted())) listing = answer;
  }
  if (listing) showFiles();
  if (hasNews) {
    listedAt = Date.now();
    showRejects(await get("rejects"));
  }
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
    if (Date.now() > complainsUntil) tell("");
  } catch (error) {
    if (error.status === 401) $("flow").hidden = true;
    tell(error.status === 401 ? "" : error.status ? error.message : "millrace does not answer. What is shown may be out of date.");
  }
  setTimeout(poll, 1000);
}

const turnTo = (id) => act(() => { before = id; });
$("pause").onclick = () => act(() => call(flow.paused ? "resume" : "pause", {}, "POST"));
$("older").onclick = () => turnTo(listing.files.at(-1).id);
$("newest").onclick = $("search").oninput = $("status").onchange = window.onhashchange = () => turnTo("");
$("login").onsubmit = (event) => {
  event.preventDefault();
  act(() => sessionStorage.setItem("token", $("token").value));
};
poll();
