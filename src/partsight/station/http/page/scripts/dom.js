// Making elements. Strings only ever become text nodes, so no name can turn into markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function button(attributes, action, ...children) {
  const node = element("button", { type: "button", ...attributes }, ...children);
  node.addEventListener("click", action);
  return node;
}

// These two leave equal text alone, or a screen reader would repeat it and a selection would be lost.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setItems(list, texts) {
  const same = texts.length === list.children.length && texts.every((text, row) => list.children[row].textContent === text);
  if (!same) list.replaceChildren(...texts.map((text) => element("li", {}, text)));
}

/** Asks before anything that a stray touch must not do. */
export function confirmed(question, action, ...choices) {
  const dialog = byId("confirm");
  byId("question").textContent = question;
  byId("agree").textContent = action;
  byId("choices").replaceChildren(...choices);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}
