// Sorting, searching and filtering for the tables of listing.py.
for (const listing of document.querySelectorAll(".listing")) {
  const find = selector => listing.querySelector(selector);
  const table = find("table"), body = find("tbody"), search = find("input"), order = find(".order select");
  const heads = [...table.tHead.rows[0].cells], menus = [...listing.querySelectorAll("[data-column]")];
  const rows = [...body.rows], page = Number(listing.dataset.page);
  const words = new Map(rows.map(row => [row, [...row.cells].map(cell => cell.textContent).join("\n").toLowerCase()]));
  const compareText = new Intl.Collator(undefined, {numeric: true}).compare;
  // In a card, a column with more characters than fit a third of a phone gets a line of its own.
  const long = heads.map((_, i) => rows.some(row => row.cells[i].textContent.trim().length > 14));
  let limit = page;

  const sorted = (rows, column, direction) => {
    const numeric = heads[column].classList.contains("number");
    const key = row => row.cells[column].dataset.key ?? (numeric ? "" : row.cells[column].textContent);
    const number = text => Number(text.replace("inf", "Infinity"));
    const compare = numeric ? (a, b) => number(a) - number(b) : compareText;
    const keyed = rows.map(row => [key(row), row]);
    // Empty cells come last in either direction.
    keyed.sort(([a], [b]) => (a === "") - (b === "") || direction * compare(a, b));
    return keyed.map(([, row]) => row);
  };

  const fit = () => {
    listing.classList.remove("cards");
    table.style.overflowWrap = "normal";
    listing.classList.toggle("cards", table.offsetWidth > listing.clientWidth);
    table.style.overflowWrap = "";
  };

  const update = () => {
    const wanted = search.value.toLowerCase().split(/\s+/), chosen = menus.filter(menu => menu.selectedIndex > 0);
    let kept = rows.filter(row => wanted.every(word => words.get(row).includes(word))
      && chosen.every(menu => row.cells[menu.dataset.column].textContent === menu.value));
    const [column, direction] = order.value.split(" ").map(Number);
    heads.forEach(head => head.removeAttribute("aria-sort"));
    if (order.value) {
      kept = sorted(kept, column, direction);
      heads[column].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    }
    const shown = kept.slice(0, limit), count = number => number.toLocaleString("en");
    for (const row of shown) {
      row.hidden = false;
      heads.forEach((head, i) => {
        const cell = row.cells[i];
        cell.dataset.label = head.textContent;
        cell.className = head.className || (long[i] ? "long" : "");
      });
    }
    body.replaceChildren(...shown);
    find(".more").hidden = shown.length === kept.length;
    find("output").textContent = `Showing ${count(shown.length)} of ${count(kept.length)}`
      + (kept.length < rows.length ? ` that match, out of ${count(rows.length)}.` : ".");
    fit();
  };
  const restart = () => { limit = page; update(); };

  for (const menu of menus) {
    const counts = new Map();
    for (const row of sorted(rows, menu.dataset.column, 1)) {
      const text = row.cells[menu.dataset.column].textContent;
      counts.set(text, (counts.get(text) ?? 0) + 1);
    }
    menu.append(new Option("all", ""), ...[...counts].map(([text, count]) => new Option(`${text} (${count})`, text)));
  }
  heads.forEach((head, i) => head.firstChild.addEventListener("click", () => {
    order.value = `${i} ${order.value === `${i} 1` ? -1 : 1}`;
    restart();
  }));
  find(".controls").addEventListener("input", restart);
  find(".more").addEventListener("click", () => { limit *= 5; update(); });
  addEventListener("resize", fit);

  // For a page's own script: keep the rows with `text` in the menu column of this label.
  listing.filter = (label, text) => {
    const menu = menus.find(menu => heads[menu.dataset.column].textContent === label);
    menu.value = text;
    menu.selectedIndex = Math.max(menu.selectedIndex, 0);
    restart();
  };
  for (const controls of listing.querySelectorAll(".controls")) controls.hidden = rows.length < 3;
  update();
}
