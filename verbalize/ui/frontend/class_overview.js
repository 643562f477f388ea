// Every class with its size, words and overlaps. Searching and sorting need no rerun.

const COMPARATORS = {
  Class: () => 0,
  Articles: (first, second) => second.size - first.size,
  Overlaps: (first, second) => second.overlapCount - first.overlapCount,
};

class ClassOverview {
  query = "";
  sortColumn = "Class";

  render() {
    const { classes } = this.data;
    const maxSize = Math.max(1, ...classes.map(({ size }) => size));
    const matchesQuery = ({ name, words }) => [name, ...words].some((text) => text.toLowerCase().includes(this.query));
    const matchesName = ({ name }) => name.toLowerCase().includes(this.query);
    const compareRows = (first, second) => matchesName(second) - matchesName(first) || COMPARATORS[this.sortColumn](first, second);
    const rows = classes.filter(matchesQuery).sort(compareRows);
    const oninput = ({ target }) => {
      this.query = target.value.trim().toLowerCase();
      this.update();
    };
    return [
      classes.length > 8 && h("input", { type: "search", placeholder: "Find a class or a word", "aria-label": "Find a class or a word", oninput }),
      h(
        "div",
        { class: "row headings note" },
        this.renderHeading("Class"),
        this.renderHeading("Articles"),
        h("span", { class: "words" }, "Words"),
        this.renderHeading("Overlaps"),
      ),
      h("ul", { tabindex: -1 }, rows.map((row) => this.renderRow(row, maxSize))),
      !rows.length && h("p", { class: "note" }, "No class has that word."),
    ];
  }

  renderHeading(column) {
    const isSorted = column === this.sortColumn;
    const sortRows = () => {
      this.sortColumn = column;
      this.update();
    };
    const properties = { key: column, "aria-label": `Sort by ${column}`, "aria-pressed": String(isSorted) };
    return renderLink(isSorted && column !== "Class" ? `${column} ↓` : column, sortRows, properties);
  }

  renderRow({ id, name, details, size, words, ownCount, overlaps }, maxSize) {
    const renderClassLink = (label, classId) => renderLink(label, () => this.component.setTriggerValue("opened", classId));
    const isMatch = (word) => this.query && word.toLowerCase().includes(this.query);
    const shownWords = words.filter((word, index) => index < 8 || isMatch(word));
    const renderWord = (word, index) => [index > 0 && ", ", h(isMatch(word) ? "mark" : index < ownCount ? "b" : "span", null, word)];
    return h(
      "li",
      { key: id, class: "row" },
      h("div", { class: "name" }, renderClassLink(name, id), details && h("p", { class: "note" }, details)),
      h("div", { class: "size" }, size === null ? "–" : [size.toLocaleString("en"), renderBar(size / maxSize)]),
      h(
        "p",
        { class: "words" },
        shownWords.map(renderWord),
        words.length > shownWords.length && [" ", h("span", { class: "note" }, `and ${words.length - shownWords.length} more`)],
      ),
      h(
        "div",
        { class: "overlaps note" },
        overlaps.map((overlap) => h("p", null, renderClassLink(`${overlap.name}:`, overlap.id), ` ${overlap.text}`)),
      ),
    );
  }
}

export default defineComponent(ClassOverview);
