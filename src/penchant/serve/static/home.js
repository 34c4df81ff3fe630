// The page at "/". Titles reach the document through textContent and attributes alone, so they stay text.
const byId = (id) => document.getElementById(id);
const stars = JSON.parse(byId("home").dataset.stars);
const STORED = `penchant ${stars}`;
const own = new Map(JSON.parse(sessionStorage.getItem(STORED) ?? "[]"));
let found = [];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Answers may arrive out of order, so each kind of request drops all but its latest.
function latestOnly() {
  let latest = 0;
  return async (path, options) => {
    const turn = ++latest;
    try {
      const response = await fetch(new URL(path, location.origin), options);
      const answer = await response.json();
      if (!response.ok) throw new Error(answer.detail);
      byId("problem").hidden = true;
      return turn === latest ? answer : null;
    } catch (error) {
      const textContent = error instanceof TypeError ? "The server is not answering." : error.message;
      Object.assign(byId("problem"), { textContent, hidden: false });
      return null;
    }
  };
}
const [askSearch, askList] = [latestOnly(), latestOnly()];

function controls(entry, name) {
  const group = element("div", { className: stars.length ? "stars" : "pick", role: "group", ariaLabel: name });
  const chosen = own.get(entry.item);
  if (!stars.length) {
    const toggle = () => choose(entry, chosen ? null : 0);
    group.append(element("button", { ariaPressed: `${!!chosen}`, onclick: toggle }, chosen ? "Picked" : "Pick"));
    return group;
  }
  const given = chosen?.stars ?? 0;
  const buttons = stars.map((_, at) =>
    element("button", {
      className: at < given ? "lit" : "",
      ariaLabel: at ? `${at + 1} stars` : "1 star",
      ariaPressed: `${at + 1 === given}`,
      tabIndex: at + 1 === (given || 1) ? 0 : -1,
      onclick: () => choose(entry, at + 1 === given ? null : at + 1),
    }),
  );
  group.append(...buttons);
  group.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) buttons[buttons.indexOf(event.target) + step]?.focus();
    else if (/^[1-5]$/.test(event.key) && !event.ctrlKey && !event.altKey && !event.metaKey) choose(entry, +event.key);
  };
  return group;
}

// "you rated Heat: 5 (+0.21); ..." is for programs and analysts. Here the names are enough.
function reason(because) {
  const figures = stars.length ? /: \S+ \([+-][\d.e+-]+\)/g : / \([+-][\d.e+-]+\)/g;
  return `because ${because.replace(figures, "")}`;
}

function row(entry) {
  const name = entry.title ?? entry.item;
  const made = element("li", {}, element("span", { className: "title" }, name), controls(entry, name));
  if (entry.because) made.append(element("span", { className: "because" }, reason(entry.because)));
  return made;
}

// Drawing again must not take the keyboard's place away: focus returns to the same row and button.
function draw(list, entries) {
  const rows = [...list.children];
  const at = rows.findIndex((each) => each.contains(document.activeElement));
  const button = at < 0 ? -1 : [...rows[at].querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...entries.map(row));
  if (at < 0) return;
  const next = list.children[Math.min(at, entries.length - 1)]?.querySelectorAll("button")[button];
  (next ?? byId("search")).focus({ preventScroll: true });
}

function choose({ item, title }, given) {
  if (given === null) own.delete(item);
  else own.set(item, { item, title, stars: given });
  refresh();
}

async function refresh() {
  sessionStorage.setItem(STORED, JSON.stringify([...own]));
  draw(byId("found"), found);
  draw(byId("own"), [...own.values()]);
  byId("own-card").hidden = !own.size;
  const history = [...own.values()].map((each) => ({ item: each.item, rating: stars[each.stars - 1] }));
  const body = JSON.stringify({ history, n: 10, explain: own.size > 0 });
  const answer = await askList("/v1/recommend", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  if (!answer) return;
  draw(byId("list"), answer.items);
  const count = `${own.size} ${stars.length ? "rating" : "pick"}${own.size === 1 ? "" : "s"}`;
  const basis = answer.fallback ? "What most people like, until you say more." : `From your ${count}.`;
  byId("list-note").textContent = answer.items.length ? basis : "Nothing is left to recommend.";
}

async function search() {
  const typed = byId("search").value.trim();
  const answer = await askSearch(`/v1/search?${new URLSearchParams({ q: typed, n: 5 })}`);
  if (!answer) return;
  draw(byId("found"), (found = answer.items));
  byId("found-note").textContent = !typed ? "Or start with these." : found.length ? "Best matches." : "No title has those words.";
}

byId("search").oninput = search;
byId("clear").onclick = () => {
  own.clear();
  byId("search").focus();
  refresh();
};
search();
refresh();
