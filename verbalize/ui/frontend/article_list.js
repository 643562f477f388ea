// Articles with highlighted words. A long one shows an excerpt until it is expanded.

class ArticleList {
  expandedKeys = new Set();

  render() {
    return h("ul", null, this.data.cards.map((card) => this.renderCard(card)));
  }

  renderCard({ key, caption, tone, segments, excerpt }) {
    const isExpanded = this.expandedKeys.has(key);
    const toggleText = () => {
      if (!this.expandedKeys.delete(key)) this.expandedKeys.add(key);
      this.update();
    };
    return h(
      "li",
      { key, class: `card ${tone}` },
      caption && h("p", { class: "caption" }, caption),
      h("p", { class: "text", dir: "auto" }, renderSegments(excerpt && !isExpanded ? excerpt : segments)),
      h(
        "p",
        { class: "note line" },
        this.data.canOpen && renderLink("Explain and fix", () => this.component.setTriggerValue("opened", key), { key: "open" }),
        excerpt && renderLink(isExpanded ? "Show less" : "Read in full", toggleText, { "aria-expanded": String(isExpanded) }),
      ),
    );
  }
}

export default defineComponent(ArticleList);
