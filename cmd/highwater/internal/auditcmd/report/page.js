// Filters and pages the index, and shows the details of the conversations in view.
// The page's policy lets no other script run, and nothing load.
/* global addEventListener, document, location */
document.documentElement.classList.add("scripted");

addEventListener("DOMContentLoaded", () => {
  const byId = (id) => document.getElementById(id);
  const rows = [...document.querySelectorAll("#index tbody tr")];
  const everyRow = [...rows.keys()];
  const sections = [...byId("details").children];
  const packs = [];
  for (const pack of document.querySelectorAll("template[data-gzip]")) {
    const first = sections.length;
    sections.length += Number(pack.dataset.count);
    packs.push({ first, gzip: pack.dataset.gzip });
  }
  const fold = (text) => text.normalize("NFKC").toLowerCase();
  let texts, matching = everyRow, shown = [], start = 0, turn = 0;

  async function unpack({ first, gzip }) {
    const bytes = Uint8Array.from(atob(gzip), (c) => c.charCodeAt(0));
    const holder = document.createElement("template");
    holder.innerHTML = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
    [...holder.content.children].forEach((section, i) => (sections[first + i] = section));
  }

  async function show(from) {
    const size = Number(byId("size").value), mine = ++turn;
    const page = matching.slice(from, from + size), detailed = size === Infinity ? [] : page;
    for (const i of detailed) {
      if (!sections[i]) await unpack(packs.findLast((pack) => pack.first <= i));
      if (mine !== turn) return;
    }
    shown.forEach((i) => rows[i].classList.remove("shown"));
    page.forEach((i) => rows[i].classList.add("shown"));
    [start, shown] = [from, page];
    byId("details").replaceChildren(...detailed.map((i) => sections[i]));
    byId("previous").disabled = from === 0;
    byId("next").disabled = from + size >= matching.length;
    byId("status").textContent = status(from, page.length, detailed.length);
  }

  function status(from, count, detailed) {
    if (count === rows.length && count === detailed) return "";
    const asked = [byId("words").value.trim(), byId("kind").value && byId("kind").selectedOptions[0].text].filter(Boolean);
    const among = asked.length ? `the ${matching.length} of ${rows.length} that match “${asked.join("” and “")}”` : rows.length;
    if (count === 0) return `None of ${rows.length} matches.`;
    return `Showing ${from + 1}–${from + count} of ${among}, ${detailed ? "with" : "without"} their details. Only these are printed.`;
  }

  function filter() {
    const words = fold(byId("words").value).split(/\s+/);
    texts ??= rows.map((row) => fold(row.textContent));
    matching = everyRow.filter((i) => rows[i].dataset.has.includes(byId("kind").value) && words.every((word) => texts[i].includes(word)));
    return show(0);
  }

  // A link may name a conversation that is not in view.
  async function follow() {
    const id = location.hash.slice(1), i = Number(/^c(\d+)/.exec(id)?.[1]) - 1;
    if (!rows[i] || byId(id)) return;
    if (!matching.includes(i)) [byId("words").value, byId("kind").value, matching] = ["", "", everyRow];
    if (byId("size").value === "Infinity") byId("size").selectedIndex = 0;
    const place = matching.indexOf(i);
    await show(place - (place % Number(byId("size").value)));
    if (byId(id)) location.replace(location.hash);
  }

  const form = document.querySelector("form");
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("previous").addEventListener("click", () => show(start - Number(byId("size").value)));
  byId("next").addEventListener("click", () => show(start + Number(byId("size").value)));
  addEventListener("hashchange", follow);
  filter().then(follow);
});
