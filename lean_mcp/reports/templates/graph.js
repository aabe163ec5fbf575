// Shows the part of the project's graph that the address asks for: a folder, a module, a
// declaration, or what matches a filter. The project's text only ever becomes text nodes.

const MOST_BOXES = 300;
const MOST_MODULES = 60; // More are grouped by folder.
const MOST_NEIGHBOURS = 20;
const MOST_CAUSES = 8;
const ROWS = 100;
const CHARACTER = 7.3; // The width of one, in the 12 px monospace font.

const [section, view, filter, only] = ["graph", "view", "filter", "only"].map((id) => document.getElementById(id));
const packed = atob(section.dataset.graph);
const bytes = new Uint8Array(packed.length);
for (let i = 0; i < packed.length; i++) bytes[i] = packed.charCodeAt(i);
const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
const { graph: { modules, declarations }, states, changes } = await new Response(unpacked).json();
const STATES = Object.keys(states);

modules.forEach((module, number) => {
  Object.assign(module, { number, imports: module.imports.map((n) => modules[n]), importers: [], declarations: [] });
  for (const imported of module.imports) imported.importers.push(module);
});
declarations.forEach((d, number) => {
  Object.assign(d, { number, module: modules[d.module], uses: d.uses.map((n) => declarations[n]), users: [] });
  Object.assign(d, { review: changes.review[number], listed: changes.listed[number] });
  d.searched = [d.module.name, d.name, ...d.inner].join(" ").toLowerCase();
  d.module.declarations.push(d);
});
for (const d of declarations) for (const used of d.uses) used.users.push(d);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(2).filter(Boolean));
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const address = (fields) => `#${new URLSearchParams(fields)}`;
const figure = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const short = (name, most) => ([...name].length > most ? `…${[...name].slice(1 - most).join("")}` : name);
const sign = (state) => states[state][0];
const assumesAny = (d) => d.state !== "proved" && d.state !== "defined";
const happened = (d) => [d.review && `Δ ${d.review.join(", ")}`, d.listed].flat().filter(Boolean).join(", ");

/** What needs attention comes first. */
const urgency = (item) => 2 * STATES.indexOf(item.state) - (item.review ? 100 : 0) - (item.listed ? 1 : 0);
const inOrder = (a, b) => a.number - b.number;
const byUrgency = (items) => items.toSorted((a, b) => urgency(a) - urgency(b));

/** The innermost folder that has all these modules, with a final dot. `A` counts as in `A.`. */
function commonFolder(some) {
  let folder = `${some[0]?.name}.`;
  for (const { name } of some) {
    while (!`${name}.`.startsWith(folder)) folder = folder.replace(/[^.]*\.$/, "");
  }
  return folder;
}

/** Each declaration that it leads to, the nearest first, with the one before it on the way. */
function reached(start, next) {
  const from = new Map([[start, null]]);
  for (const d of from.keys()) for (const other of next(d)) if (!from.has(other)) from.set(other, d);
  return from;
}

function drawBox(box) {
  let x = 6;
  const shares = box.shares ?? [];
  const spare = box.width - 12 - 4 * shares.length;
  const total = sum(shares.map(([, count]) => count));
  const bar = shares.map(([state, count]) => {
    const width = 3 + (spare * count) / total;
    x += width + 1;
    return svg("rect", { class: `share ${state}`, x: x - width - 1, y: 38, width, height: 5 });
  });
  const classes = ["node", box.state, box.review && "review", box.centre && "centre", box.outside && "outside"].filter(Boolean);
  return svg("a", { class: classes.join(" "), href: box.href, transform: `translate(${box.x} ${box.y})` },
    svg("title", {}, box.title),
    svg("rect", { class: "box", width: box.width, height: box.height, rx: 4 }),
    box.lines.map((line, i) => svg("text", { class: i ? "about" : "name", x: 6, y: 15 + 17 * i }, line)),
    bar);
}

function draw(boxes) {
  for (const box of boxes) box.width = Math.max(...box.lines.map((line) => [...line].length)) * CHARACTER + 16;
  const room = view.clientWidth - 20;
  const { width, height, curves } = layOut(boxes, room);
  const edges = curves.map(({ path, back }) => svg("path", { class: back ? "edge back" : "edge", d: path }));
  const light = (box) => curves.forEach(({ from, to }, i) => edges[i].classList.toggle("lit", box === from || box === to));
  const nodes = boxes.map((box) => {
    const node = drawBox(box);
    node.onmouseenter = node.onfocus = () => light(box);
    node.onmouseleave = node.onblur = () => light(null);
    return node;
  });
  const head = { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7 };
  const arrow = svg("marker", { ...head, markerUnits: "userSpaceOnUse", orient: "auto" }, svg("path", { d: "M0 0 8 4 0 8z" }));
  // A picture that nearly fits is shrunk, and a wider one scrolls.
  const shown = width * 0.8 <= room ? Math.min(width, room) : width;
  const picture = svg("svg", { width: shown, viewBox: `0 0 ${width} ${height}`, "aria-label": "Dependency graph" }, arrow, edges, nodes);
  const frame = html("div", { class: "scroll" }, picture);
  const first = nodes[boxes.indexOf(boxes.find((box) => box.centre) ?? byUrgency(boxes)[0])];
  const showFirst = () => {
    const [outer, inner] = [frame, first].map((element) => element.getBoundingClientRect());
    frame.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - outer.height / 3);
  };
  queueMicrotask(showFirst); // By then it is in the page.
  const fit = html("input", { type: "checkbox" });
  fit.onchange = () => {
    frame.classList.toggle("whole", fit.checked);
    showFirst();
  };
  const large = shown > room || height > innerHeight * 0.9;
  const cycles = curves.some(({ back }) => back) &&
    html("p", {}, "Some boxes depend on each other. An arrow that leads back is shown when you point at its box.");
  return html("div", {}, cycles, large && html("label", {}, fit, "Fit the whole picture"), frame);
}

/** The most urgent of these, in their order, and a sentence if that is not all. */
function fitting(items, noun) {
  const kept = new Set(byUrgency(items).slice(0, MOST_BOXES));
  const note = `Only ${MOST_BOXES} of ${counted(items.length, noun)} are drawn, changed and unfinished ones first. The table has all.`;
  return [items.filter((item) => kept.has(item)), items.length > MOST_BOXES && html("p", {}, html("b", {}, note))];
}

/** For each name, as many of its last components as tell it from the others. */
function endings(names) {
  const tails = (name) => name.split(".").map((_, i, parts) => parts.slice(-1 - i).join("."));
  const counts = new Map();
  for (const tail of names.flatMap(tails)) counts.set(tail, (counts.get(tail) ?? 0) + 1);
  return names.map((name) => tails(name).find((tail) => counts.get(tail) === 1 && tail.length > 5) ?? name);
}

function declarationBoxes(some, uses) {
  const labels = endings(some.map((d) => d.name));
  const boxes = new Map(some.map((d, i) => [d, {
    state: d.state,
    review: d.review,
    height: 22,
    href: address({ declaration: d.number }),
    title: [d.name, states[d.state][1], happened(d), d.module.name].filter(Boolean).join("\n"),
    lines: [`${sign(d.state)} ${short(labels[i], 36)}${d.review ? " Δ" : ""}`],
  }]));
  for (const [d, box] of boxes) box.uses = uses(d).map((used) => boxes.get(used)).filter(Boolean);
  return [...boxes.values()];
}

function table(heads, items, cells) {
  const rows = html("table", {}, html("tr", {}, heads.map((head) => html("th", {}, head))));
  const more = html("button", {});
  let count = 0;
  more.onclick = () => {
    const next = items.slice(count, (count += Math.max(ROWS, count)));
    rows.append(...next.map((item) => html("tr", {}, cells(item).map((cell) => html("td", {}, cell)))));
    more.textContent = `Show more (${figure(items.length - count)} left)`;
    more.hidden = count >= items.length;
  };
  more.onclick();
  return items.length > 0 && [rows, html("p", {}, more)];
}

const chip = (item, href) => html("a", { class: `chip ${item.state}`, href }, `${sign(item.state)} ${item.name}`);
const declarationChip = (d) => chip(d, address({ declaration: d.number }));
const moduleLink = (module, text = module.name) => html("a", { href: address({ module: module.number }) }, text);
const declarationTable = (head, some) =>
  table([head, "state", "change", "place"], byUrgency(some), (d) => [
    declarationChip(d), states[d.state][1], happened(d), moduleLink(d.module, `${d.module.path}:${d.line}`),
  ]);

/** Links to the folders that lead to a name. */
function trail(name) {
  const parts = name ? name.split(".") : [];
  const folders = parts.slice(0, -1).map((part, i) => [
    html("a", { href: address({ folder: `${parts.slice(0, i + 1).join(".")}.` }) }, part), ".",
  ]);
  return html("h3", {}, html("a", { href: address({ folder: "" }) }, "Modules"), name && " › ", folders, parts.at(-1));
}

/** A box for a module or a folder, which has the first state that any of its declarations has. */
function groupBox(name, members, prefix) {
  const within = members.flatMap((module) => module.declarations);
  const shares = STATES.map((state) => [state, within.filter((d) => d.state === state).length]).filter(([, n]) => n);
  const [state, review] = [shares[0]?.[0] ?? "defined", within.filter((d) => d.review).length];
  const folder = members.length > 1;
  const counts = [...shares.map(([s, n]) => `${n} ${sign(s)}`), review && `${review} Δ`].filter(Boolean).join("  ");
  const words = [...shares.map(([s, n]) => `${figure(n)} ${states[s][1]}`), review && `${figure(review)} to review`].filter(Boolean);
  const size = folder ? `* (${members.length})` : "";
  return {
    name: name + size, members, state, review, shares, words,
    height: 48,
    href: address(folder ? { folder: name } : { module: members[0].number }),
    title: [name + size, ...words].join("\n"),
    lines: [short(name.slice(prefix.length) || name, 30) + size, counts || "no declarations"],
  };
}

function showFolder(folder) {
  const inside = modules.filter((module) => `${module.name}.`.startsWith(folder));
  if (!inside.length) return showFolder(""); // The address may be from an earlier page.
  const prefix = commonFolder(inside);
  const groups = new Map();
  for (const module of inside) {
    const name = `${module.name}.`;
    const key = inside.length > MOST_MODULES ? name.slice(0, name.indexOf(".", prefix.length) + 1) : name;
    groups.set(key, groups.get(key) ?? []).get(key).push(module);
  }
  const all = [...groups].map(([key, members]) => groupBox(members[1] ? key : members[0].name, members, prefix));
  const middle = (box) => box.members[box.members.length >> 1].number;
  const [boxes, note] = fitting(all.sort((a, b) => middle(a) - middle(b)), "module");
  const boxOf = new Map(boxes.flatMap((box) => box.members.map((module) => [module, box])));
  for (const box of boxes) {
    const imported = new Set(box.members.flatMap((module) => module.imports.map((i) => boxOf.get(i))));
    box.uses = [...imported].filter((other) => other && other !== box);
  }
  dropImplied(boxes);
  return [
    trail(folder.slice(0, -1)),
    html("p", {}, "An arrow leads from a module to one that imports it, unless a longer path does. Click a box to open it."),
    note, draw(boxes),
    table(["module", "declarations"], byUrgency(all), (box) => [chip(box, box.href), box.words.join(", ")]),
  ];
}

/** The `outside` ones are drawn first, and are not listed. */
function showDeclarations(some, outside = []) {
  if (!some.length) return [];
  const [drawn, note] = fitting(some, "declaration");
  const boxes = declarationBoxes([...outside, ...drawn], (d) => d.uses);
  for (const box of boxes.slice(0, outside.length)) box.outside = true;
  dropImplied(boxes);
  const about = "An arrow leads from a declaration to one that uses it, unless a longer path does. Click a box for all that it uses.";
  return [html("p", {}, about, outside.length > 0 && " A dashed box is in another module."), note, draw(boxes), declarationTable("declaration", some)];
}

function showModule(module) {
  const links = (title, others) => others.length > 0 &&
    html("details", others.length > 12 ? {} : { open: "" }, html("summary", {}, `${title} ${counted(others.length, "module")}`),
      others.map((other) => groupBox(other.name, [other], "")).map((box) => chip(box, box.href)));
  const used = new Set(module.declarations.flatMap((d) => d.uses));
  const causes = [...used].filter((d) => d.module !== module && (assumesAny(d) || d.review));
  return [
    trail(module.name), links("Imports", module.imports), links("Imported by", module.importers),
    ...showDeclarations(module.declarations, byUrgency(causes).slice(0, MOST_NEIGHBOURS).sort(inOrder)),
  ];
}

function showMatches(text, state) {
  const words = text.toLowerCase().split(/\s+/);
  const inState = (d) => !state || (state in changes ? d[state] : d.state === state);
  const found = declarations.filter((d) => inState(d) && words.every((word) => d.searched.includes(word)));
  return [html("h3", {}, counted(found.length, "declaration")), ...showDeclarations(found)];
}

function showDeclaration(d) {
  const from = reached(d, (other) => (assumesAny(other) ? other.uses.filter(assumesAny) : []));
  const causes = [...from.keys()].filter((other) => other.assumes.length);
  const [uses, users] = [d.uses, d.users].map((some) => byUrgency(some).slice(0, MOST_NEIGHBOURS));
  const arrows = new Map([...uses.map((used) => [used, []]), ...users.map((user) => [user, [d]]), [d, [...uses]]]);
  for (let step of causes.slice(0, MOST_CAUSES)) {
    for (; step !== d; step = from.get(step)) {
      const user = from.get(step);
      arrows.set(step, arrows.get(step) ?? []).set(user, [...new Set([...(arrows.get(user) ?? []), step])]);
    }
  }
  const drawn = [...arrows.keys()].sort(inOrder);
  const boxes = declarationBoxes(drawn, (other) => arrows.get(other));
  boxes[drawn.indexOf(d)].centre = true;
  const part = (some) => (some.length > MOST_NEIGHBOURS ? ` (${MOST_NEIGHBOURS} are drawn)` : "");
  const links = document.querySelectorAll(`.kind a[href="#declaration=${d.number}"]`);
  const items = [...new Set([...links].map((link) => link.closest(".item")))].filter((item) => item.querySelector("pre"));
  const dependents = reached(d, (other) => other.users).size - 1;
  return [
    html("h3", {}, declarationChip(d), " ", [states[d.state][1], happened(d)].filter(Boolean).join(" · "),
      html("small", {}, moduleLink(d.module, `${d.module.path}:${d.line}`))),
    d.text && html("pre", {}, d.text),
    html("p", {}, `It uses ${counted(d.uses.length, "declaration")} of the project${part(d.uses)}. `,
      dependents ? `It is used by ${figure(d.users.length)} directly${part(d.users)}, and by ${figure(dependents)} in all.` : "None uses it."),
    draw(boxes),
    table(["rests on", "in"], causes, (cause) => [cause.assumes.join(", "), declarationChip(cause)]),
    items.length > 0 && [html("h3", {}, "To review"), ...items.map((item) => item.cloneNode(true))],
    declarationTable("uses", d.uses), declarationTable("used by", d.users),
  ];
}

function show() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [declaration, module] = [declarations[asked.get("declaration")], modules[asked.get("module")]];
  [filter.value, only.value] = [asked.get("filter") ?? "", asked.get("only") ?? ""];
  let parts;
  if (declaration?.uses) parts = showDeclaration(declaration);
  else if (module?.imports) parts = showModule(module);
  else if (asked.has("filter") || asked.has("only")) parts = showMatches(filter.value, only.value);
  else parts = showFolder(asked.get("folder") ?? "");
  view.replaceChildren(...parts.flat().filter(Boolean));
}

function search() {
  // One search is one step back, however many keys it took.
  const change = location.hash.startsWith("#filter=") ? "replaceState" : "pushState";
  history[change](null, "", address({ filter: filter.value, only: only.value }));
  show();
}

let typing;
filter.oninput = only.onchange = () => {
  clearTimeout(typing);
  typing = setTimeout(search, 120);
};
onhashchange = () => {
  clearTimeout(typing);
  show();
  if (location.hash) section.scrollIntoView();
};
// A link to what is shown already changes no address.
addEventListener("click", ({ target }) => {
  if (target.closest("a")?.getAttribute("href") === location.hash) section.scrollIntoView();
});
onhashchange();
