// Sorts and filters each listing. It only moves and hides rows, so no text is ever read as markup.
const compare = new Intl.Collator(undefined, { numeric: true }).compare;
for (const listing of document.querySelectorAll(".listing")) {
  const body = listing.querySelector("tbody"), headings = [...listing.querySelectorAll("th")];
  const filter = listing.querySelector("input"), rows = [...body.rows];
  const texts = new Map(rows.map(row => [row, [...row.cells].map(cell => cell.textContent).join("\t").toLowerCase()]));
  const show = () => {
    const kept = rows.filter(row => texts.get(row).includes(filter.value.trim().toLowerCase()));
    body.replaceChildren();
    body.append(...kept);
    listing.querySelector("output").value = `${kept.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}.`;
  };
  headings.forEach((heading, column) => heading.onclick = () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach(other => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const key = ({ dataset, textContent }) => "key" in dataset ? Number(dataset.key) : textContent || NaN;
    const keys = new Map(rows.map(row => [row, key(row.cells[column])]));
    rows.sort((first, second) => {
      const a = keys.get(first), b = keys.get(second), gaps = Number.isNaN(a) - Number.isNaN(b);
      return gaps || Number.isNaN(a) ? gaps : sign * (typeof a === "number" ? a - b : compare(a, b));
    });
    show();
  });
  filter.oninput = show;
  filter.parentElement.hidden = false;
  show();
}
