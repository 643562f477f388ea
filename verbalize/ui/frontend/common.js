// Prepended to every component. Strings become text nodes, so a user's text is never parsed as HTML.

/** Describe an element. `on*` properties are handlers, and `key` identifies it among its siblings. */
function h(tag, properties, ...children) {
  return { tag, properties: properties ?? {}, children: children.flat(Infinity).filter((child) => child || child === 0) };
}

/** Update the children of `parent` in place, so that focus, selection and a click in progress survive. */
function patchChildren(parent, children) {
  const counts = new Map();
  const keys = children.map((child) => {
    const name = child.tag ? `${child.tag} ${child.properties.key ?? child.properties.class ?? ""}` : "text";
    counts.set(name, (counts.get(name) ?? 0) + 1);
    return `${name} ${counts.get(name)}`;
  });
  const nodes = new Map([...parent.childNodes].map((node) => [node.patchKey, node]));
  const keptKeys = new Set(keys);
  for (const [key, node] of nodes) {
    if (!keptKeys.has(key)) node.remove();
  }
  children.forEach((child, index) => {
    const node = nodes.get(keys[index]) ?? (child.tag ? document.createElement(child.tag) : new Text());
    node.patchKey = keys[index];
    if (child.tag) patchElement(node, child);
    else if (node.textContent !== String(child)) node.textContent = child;
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

function patchElement(element, { properties, children }) {
  for (const [name, value] of Object.entries({ ...element.resetProperties, ...properties })) {
    if (name === "key") continue;
    if (name === "style") element.style.cssText = value ?? "";
    else if (name.startsWith("on") || name === "value") {
      if (element[name] !== value) element[name] = value;
    } else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  element.resetProperties = Object.fromEntries(Object.keys(properties).map((name) => [name, null]));
  patchChildren(element, children);
}

/** Return a Streamlit component from a class with `render()`, and optionally `receiveData()`. */
function defineComponent(View) {
  const views = new WeakMap();
  return (component) => {
    if (!views.has(component.parentElement)) {
      const view = new View();
      view.root = component.parentElement.appendChild(document.createElement("div"));
      view.root.className = "root";
      view.update = () => patchChildren(view.root, h("div", null, view.render()).children);
      views.set(component.parentElement, view);
    }
    const view = Object.assign(views.get(component.parentElement), { component, data: component.data });
    view.receiveData?.();
    view.update();
  };
}

function renderSegments(segments) {
  return segments.map(({ text, style, title }) => (style ? h("mark", { class: style, title }, text) : text));
}

function renderLink(label, onclick, properties) {
  return h("button", { type: "button", class: "link", onclick, ...properties }, label);
}

function renderBar(fraction) {
  return h("span", { class: "bar", "aria-hidden": "true" }, h("span", { style: `width: ${100 * fraction}%` }));
}

function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
