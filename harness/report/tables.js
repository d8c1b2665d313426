// Filters, sorts and downloads the tables. Cells are users' text, so they only ever go into textContent.
const SHOWN = 200, LABELS = ["problem", "sampler", "other"];
const simulated = new Set(JSON.parse(document.body.dataset.simulated));
const collator = new Intl.Collator("en", { numeric: true });

function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), letter => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).blob();
}

function parse(csv) {
  const rows = [[]];
  for (const [, quoted, plain, end] of csv.matchAll(/(?:"([^"]*(?:""[^"]*)*)"|([^,\n]*))([,\n])/g)) {
    rows.at(-1).push((plain ?? quoted.replaceAll('""', '"')).replace(/^'/, ""));
    if (end === "\n") rows.push([]);
  }
  return rows.slice(0, -1);
}

function numberOf(cell) {
  return Number(cell.replace("inf", "Infinity"));
}

function rounded(cell) {
  const value = Number(cell);
  return /[.e]/.test(cell) && isFinite(value) ? String(Number.isInteger(value) ? value : +value.toPrecision(6)) : cell;
}

function add(parent, tag, text, isText) {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.classList.toggle("text", Boolean(isText));
  return element;
}

// The columns that say where a row belongs become one, which stays in view.
function withOneLabel([names, ...rows], textual) {
  const first = names.findIndex(name => !LABELS.includes(name));
  const label = row => row.slice(0, first).filter(Boolean)
    .map((cell, index) => index && simulated.has(cell) ? `${cell} (simulated)` : cell).join(" · ");
  const columns = [{ name: names.slice(0, first).join(" · "), isText: true }];
  columns.push(...names.slice(first).map(name => ({ name, isText: textual.includes(name) })));
  return [columns, rows.map(row => [label(row), ...row.slice(first)])];
}

// `name=value` picks by a column; any other word must occur somewhere in the row.
function matcher(word, columns) {
  const [name, ...value] = word.split("="), index = columns.findIndex(column => column.name.toLowerCase() === name);
  if (value.length && index > 0) return row => row[index].toLowerCase() === value.join("=") || row[index] && +row[index] === +value[0];
  return row => row.some(cell => cell.toLowerCase().includes(word) || rounded(cell) === word);
}

function ordering(index, sign, isText) {
  return (one, two) => {
    const [a, b] = [one[index], two[index]];
    if (!a || !b) return !a - !b;  // empty cells last
    if (isText || isNaN(numberOf(a))) return sign * collator.compare(a, b);
    return sign * ((numberOf(a) > numberOf(b)) - (numberOf(a) < numberOf(b)));
  };
}

// A number that the edge of the box would cut short is blurred, so that it cannot be misread.
function blurCutColumns(box) {
  const rows = [...box.querySelectorAll("tr")], edges = box.getBoundingClientRect(), [first, ...others] = rows[0].cells;
  const left = box.closest("details") ? first.getBoundingClientRect().right : edges.left;
  for (const heading of others) {
    const own = heading.getBoundingClientRect(), isCut = own.left < left - 10 || own.right > edges.right + 10;
    const isNumber = !heading.classList.contains("text");
    for (const row of rows.slice(1)) row.cells[heading.cellIndex].classList.toggle("cut", isCut && isNumber);
  }
}

async function open(section) {
  const file = await unpack(section.dataset.csv), filter = section.querySelector("input");
  section.querySelector("a").href = URL.createObjectURL(new Blob([file], { type: "text/csv" }));
  const [columns, rows] = withOneLabel(parse(await file.text()), JSON.parse(section.dataset.text));
  const head = section.querySelector("thead tr"), body = section.querySelector("tbody");

  function show() {
    const tests = filter.value.toLowerCase().split(/\s+/).filter(Boolean).map(word => matcher(word, columns));
    const found = rows.filter(row => tests.every(test => test(row)));
    body.replaceChildren();
    for (const row of found.slice(0, SHOWN)) {
      const line = body.insertRow();
      columns.forEach(({ isText }, index) => add(line, "td", isText ? row[index] : rounded(row[index]), isText));
    }
    blurCutColumns(section.querySelector(".scroll"));
    const count = `${found.length.toLocaleString("en")} ${found.length === 1 ? "row" : "rows"}`;
    section.querySelector("output").textContent = found.length > SHOWN ? `the first ${SHOWN} of ${count}` : count;
  }

  columns.forEach(({ name, isText }, index) => {
    const heading = add(head, "th", "", isText);
    add(heading, "button", name).addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.children) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort(ordering(index, sign, isText));
      show();
    });
  });
  filter.addEventListener("input", show);
  show();
}

for (const section of document.querySelectorAll("details[data-csv]")) {
  section.addEventListener("toggle", () => open(section), { once: true });
}
for (const link of document.querySelectorAll("a.png")) link.href = link.closest("figure").querySelector("img").src;
for (const box of document.querySelectorAll(".scroll:has(table)")) {
  const update = () => box.querySelector("td") && blurCutColumns(box);
  box.addEventListener("scroll", update);
  new ResizeObserver(update).observe(box);
}
