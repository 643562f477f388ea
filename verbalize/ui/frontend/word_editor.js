// One class's definition, words and rules. An edit names its class and word, and is resent until it is acknowledged.

const RULE_TITLES = { include: "Always this class if it contains", exclude: "Never this class if it contains" };

class WordEditor {
  pendingEvents = [];
  /** Typed text and refusals, by class id and field name. */
  drafts = new Map();
  errors = new Map();
  clientId = Math.random().toString(36).slice(2);
  sentCount = 0;
  newWords = new Set();

  receiveData() {
    const { results } = this.data;
    for (const event of this.pendingEvents.filter(({ id }) => id in results)) {
      if (results[event.id]) {
        this.errors.set(event.fieldKey, results[event.id]);
        if (event.text && !this.drafts.has(event.fieldKey)) this.drafts.set(event.fieldKey, event.text);
      }
    }
    this.pendingEvents = this.pendingEvents.filter(({ id }) => !(id in results));
    this.revealNewWords();
  }

  revealNewWords() {
    const { classId, groups, revision } = this.data;
    const ownWords = new Set(groups.flatMap(({ rows }) => rows.filter((row) => row.isOwn).map((row) => row.word)));
    if (classId !== this.previous?.classId) this.newWords = new Set();
    else if (revision !== this.previous.revision) {
      this.newWords = ownWords.difference(this.previous.ownWords);
      // A word taken from a list of suggestions must not scroll that list away.
      if (!this.data.suggestions) {
        requestAnimationFrame(() => this.root.querySelector(".new")?.scrollIntoView({ block: "nearest" }));
      }
    }
    this.previous = { classId, revision, ownWords };
  }

  sendEvent(field, event) {
    const { classId } = this.data;
    const fieldKey = this.getFieldKey(field);
    this.drafts.delete(fieldKey);
    this.errors.clear();
    this.pendingEvents.push({ ...event, id: `${this.clientId}-${this.sentCount++}`, classId, fieldKey });
    this.component.setStateValue("events", [...this.pendingEvents]);
    this.update();
  }

  getFieldKey(field) {
    return `${this.data.classId} ${field}`;
  }

  findPendingEvent(predicate) {
    return this.pendingEvents.findLast((event) => event.classId === this.data.classId && predicate(event));
  }

  isOn(row) {
    return this.findPendingEvent((event) => event.type === "switch" && event.words.includes(row.word))?.isOn ?? row.isOn;
  }

  bindDraft(field, value = "") {
    const fieldKey = this.getFieldKey(field);
    return {
      key: fieldKey,
      value: this.drafts.get(fieldKey) ?? value,
      "aria-invalid": this.errors.has(fieldKey) && "true",
      oninput: ({ target }) => this.drafts.set(fieldKey, target.value),
    };
  }

  /** Bind a field that shows a stored value, and saves on Enter or blur. Escape discards the draft. */
  bindValue(field, storedValue, event) {
    const fieldKey = this.getFieldKey(field);
    const value = this.findPendingEvent((pending) => pending.fieldKey === fieldKey)?.text ?? storedValue;
    const saveDraft = () => {
      const text = this.drafts.get(this.getFieldKey(field));
      if (text === undefined || fieldKey !== this.getFieldKey(field)) return;
      if (text === value) this.drafts.delete(fieldKey);
      else this.sendEvent(field, { ...event, text });
    };
    return {
      ...this.bindDraft(field, value),
      // Deferred, because removing a focused element fires blur in the middle of a patch.
      onblur: () => this.errors.has(fieldKey) || queueMicrotask(saveDraft),
      oninput: ({ target }) => {
        this.drafts.set(fieldKey, target.value);
        if (this.errors.delete(fieldKey)) this.update();
      },
      onkeydown: (keyEvent) => {
        if (keyEvent.key === "Escape") {
          this.drafts.delete(fieldKey);
          this.errors.delete(fieldKey);
          this.update();
        } else if (isSubmitKey(keyEvent)) saveDraft();
      },
    };
  }

  submitDraft(field, event) {
    const text = this.drafts.get(this.getFieldKey(field));
    if (text?.trim()) this.sendEvent(field, { ...event, text });
  }

  renderError(...fields) {
    const messages = fields.map((field) => this.errors.get(this.getFieldKey(field)));
    return messages.map((message) => message && h("p", { class: "error", role: "alert" }, message));
  }

  render() {
    this.root.setAttribute("aria-busy", this.pendingEvents.length > 0);
    return [
      this.renderDefinition(),
      this.renderAddForm(),
      this.renderNeighbourCount(),
      h(
        "div",
        { class: "groups", onpointerenter: (event) => this.freezeDetails(event), onpointerleave: () => this.releaseDetails() },
        this.data.groups.map((group) => this.renderGroup(group)),
      ),
      this.renderRules(),
    ];
  }

  /** An example or a note that changed would move the rows below it, so they wait until the mouse has left. */
  freezeDetails({ pointerType }) {
    if (pointerType !== "mouse") return;
    this.frozenRows = new Map(this.data.groups.flatMap(({ rows }) => rows.map((row) => [this.getFieldKey(row.word), row])));
  }

  releaseDetails() {
    this.frozenRows = null;
    this.update();
  }

  renderDefinition() {
    const placeholder = "A sentence on what belongs here. The model reads it too.";
    const binding = this.bindValue("definition", this.data.definition, { type: "definition" });
    return h(
      "section",
      { class: "definition" },
      h("label", { for: "definition" }, "Definition"),
      h("textarea", { id: "definition", rows: 1, dir: "auto", placeholder, ...binding }),
      this.renderError("definition"),
    );
  }

  renderAddForm() {
    const addWords = (type) => this.submitDraft("words", { type });
    const title = "Each becomes a core word, and brings the words nearest to it";
    return h(
      "section",
      { class: "add-form" },
      h("label", { for: "words" }, "More words"),
      h(
        "div",
        { class: "controls" },
        h("textarea", {
          id: "words",
          rows: 1,
          dir: "auto",
          placeholder: "Words or phrases, with commas",
          ...this.bindDraft("words"),
          onkeydown: (event) => isSubmitKey(event) && addWords("add"),
        }),
        h("button", { class: "button primary", onclick: () => addWords("add") }, "Add"),
        h("button", { class: "button", title, onclick: () => addWords("add_core") }, "Add with neighbours"),
      ),
      this.renderError("words"),
      h(
        "p",
        { class: "note line" },
        this.renderSuggestionLink("Suggest words", "class"),
        renderLink(`Rules (${this.data.rules.length})`, () => this.root.querySelector("#include").focus(), { key: "rules" }),
      ),
      this.renderSuggestions("class"),
      this.data.warnings.map((warning) => h("p", { class: "warning" }, warning)),
    );
  }

  isSuggesting(source, word) {
    return this.data.suggestions?.source === source && this.data.suggestions.word === word;
  }

  renderSuggestionLink(label, source, word = "") {
    const isOpen = this.isSuggesting(source, word);
    const onclick = () => this.sendEvent("suggestions", { type: "suggest", source: isOpen ? "" : source, word });
    return renderLink(label, onclick, { "aria-expanded": String(isOpen), "aria-label": word ? `${label}: ${word}` : null });
  }

  renderSuggestions(source, word = "") {
    if (!this.isSuggesting(source, word)) return null;
    const { lists, offersMining } = this.data.suggestions;
    const renderChip = (text) => {
      const onclick = () => this.sendEvent("suggestion", { type: "add", words: [text] });
      const isAdded = this.previous.ownWords.has(text) || Boolean(this.findPendingEvent((event) => event.type === "add" && event.words?.includes(text)));
      const properties = { key: text, class: "chip", "aria-label": `Add ${text}`, "aria-disabled": String(isAdded), onclick };
      return h("button", properties, h("span", null, isAdded ? "✓" : "+"), ` ${text}`);
    };
    const mineWords = () => this.sendEvent("suggestions", { type: "suggest", source, word, withMining: true });
    return h(
      "div",
      { class: "suggestions" },
      lists.map(({ title, words }) => [h("p", { class: "note" }, title), h("div", { class: "chips" }, words.map(renderChip))]),
      !lists.length && h("p", { class: "note" }, "Nothing to suggest. More articles would give more suggestions."),
      offersMining && h("p", { class: "note" }, renderLink("Suggest words from my labelled articles", mineWords)),
      this.renderError("suggestion"),
    );
  }

  renderGroup({ coreWord, rows }) {
    const onCount = rows.filter((row) => this.isOn(row)).length;
    const neighbours = rows.filter((row) => !row.isOwn);
    const title = coreWord ? `From “${coreWord}”` : "Words that you added";
    const renderSwitchLink = (label, targets, isOn) => {
      const event = { type: "switch", words: targets.map((row) => row.word), isOn };
      return renderLink(label, () => this.sendEvent(`group ${coreWord}`, event), { key: label });
    };
    return h(
      "section",
      { key: coreWord, class: "group", "aria-label": title },
      h(
        "header",
        { class: "line" },
        h("h4", null, title),
        h("span", { class: "note count" }, `${onCount} of ${rows.length} on`),
        h(
          "span",
          { class: "note line" },
          onCount < rows.length && renderSwitchLink("All on", rows, true),
          neighbours.some((row) => this.isOn(row)) && renderSwitchLink("Neighbours off", neighbours, false),
          onCount > 0 && renderSwitchLink("All off", rows, false),
        ),
      ),
      this.renderError(`group ${coreWord}`),
      h(
        "div",
        { class: "row headings note", "aria-hidden": "true" },
        h("span", { class: "similarity" }, coreWord && "Similarity"),
        h("span", { class: "weight" }, "Weight"),
        h("span", { class: "articles" }, "Articles"),
      ),
      h("ul", null, rows.map((row) => this.renderRow(row))),
    );
  }

  renderRow(row) {
    const { word } = row;
    const isOn = this.isOn(row);
    const { example, notes } = this.frozenRows?.get(this.getFieldKey(word)) ?? row;
    const toggleWord = () => this.sendEvent(`row ${word}`, { type: "switch", words: [word], isOn: !isOn });
    const removeWord = () => this.sendEvent(`row ${word}`, { type: "remove", word });
    return h(
      "li",
      { key: word, class: `row${isOn ? "" : " off"}${this.newWords.has(word) ? " new" : ""}` },
      h("button", { class: "switch", role: "switch", "aria-checked": String(isOn), "aria-label": word, onclick: toggleWord }),
      h(
        "span",
        { class: "word" },
        h("bdi", null, word),
        row.inflections.length > 0 && h("span", { class: "note" }, ` ${row.inflections.join(", ")}`),
      ),
      h(
        "span",
        { class: "similarity note" },
        row.isOwn
          ? renderLink("Remove", removeWord, { "aria-label": `Remove ${word}` })
          : [row.similarity.toFixed(2), renderBar(row.similarity)],
      ),
      h("input", {
        class: "weight",
        inputmode: "decimal",
        "aria-label": `Weight of ${word}`,
        title: "At 1 the word is a hint. At 5 it nearly decides.",
        onfocus: ({ target }) => target.select(),
        ...this.bindValue(`weight ${word}`, row.weight, { type: "weight", word }),
      }),
      h("span", { class: "articles" }, this.renderArticleCount(row.articleCount, word)),
      h(
        "div",
        { class: "details" },
        example.length > 0 && h("p", { class: "note example", dir: "auto" }, renderSegments(example)),
        notes.map(({ text, isWarning }) => h("p", { class: isWarning ? "warning" : "advice" }, text)),
        this.renderError(`row ${word}`, `weight ${word}`),
      ),
      h("span", { class: "actions note" }, this.renderSuggestionLink("More like this", "word", word)),
      this.renderSuggestions("word", word),
    );
  }

  renderArticleCount(count, word) {
    if (!count) return h("span", { class: "note" }, count ?? "–");
    const label = `Read the ${formatCount(count, "article")} with ${word}`;
    const onclick = () => {
      this.sendEvent("articles", { type: "show_articles", word });
      // On a phone, the articles are below the editor.
      if (matchMedia("(max-width: 640px)").matches) document.querySelector(".st-key-effects")?.scrollIntoView();
    };
    return renderLink(count.toLocaleString("en"), onclick, { "aria-label": label, title: label });
  }

  renderNeighbourCount() {
    const { neighbourCount, maxNeighbourCount } = this.data;
    if (neighbourCount === null) return null;
    const binding = this.bindValue("neighbours", String(neighbourCount), { type: "neighbour_count" });
    const onchange = ({ target }) => this.sendEvent("neighbours", { type: "neighbour_count", text: target.value });
    const oninput = (event) => {
      binding.oninput(event);
      this.update();
    };
    return h(
      "section",
      { class: "neighbour-count" },
      h("label", { for: "neighbours" }, "Neighbours for each core word"),
      h("input", { id: "neighbours", type: "range", max: maxNeighbourCount, value: binding.value, oninput, onchange }),
      h("output", { for: "neighbours" }, binding.value),
      this.renderError("neighbours"),
    );
  }

  renderRules() {
    return h(
      "section",
      { class: "rules" },
      h("h4", null, "Rules"),
      h("p", { class: "note" }, "A rule overrides the model, so keep it for words that leave no doubt."),
      Object.entries(RULE_TITLES).map(([kind, title]) => {
        const addRule = () => this.submitDraft(kind, { type: "add_rule", kind });
        const onkeydown = (event) => isSubmitKey(event) && addRule();
        return [
          h("label", { for: kind }, title),
          h(
            "div",
            { class: "controls" },
            h("input", { id: kind, dir: "auto", ...this.bindDraft(kind), onkeydown }),
            h("button", { class: "button", "aria-label": `Save the ${kind} rule`, onclick: addRule }, "Save the rule"),
          ),
          this.renderError(kind),
          h("ul", null, this.data.rules.filter((rule) => rule.kind === kind).map((rule) => this.renderRule(rule))),
        ];
      }),
    );
  }

  renderRule({ kind, word, articleCount, conflict }) {
    const removeRule = () => this.sendEvent("rule", { type: "remove_rule", kind, word });
    return h(
      "li",
      { key: word, class: "rule-row" },
      h(
        "div",
        { class: "line" },
        h("mark", { class: "rule" }, word),
        articleCount !== null &&
          h("span", { class: "note" }, "in ", this.renderArticleCount(articleCount, word), articleCount === 1 ? " article" : " articles"),
        h("span", { class: "note" }, renderLink("Remove", removeRule, { "aria-label": `Remove the rule ${word}` })),
      ),
      conflict && h("p", { class: "warning" }, conflict),
    );
  }
}

function isSubmitKey(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return false;
  event.preventDefault();
  return true;
}

export default defineComponent(WordEditor);
