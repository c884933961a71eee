// Element construction. Strings become text nodes, so no text is ever parsed as HTML.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, attributes = {}, ...children) {
  return fillElement(document.createElement(tag), attributes, children);
}

export function createSvgElement(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fillElement(element, attributes, children);
}

/** Replace the children, and move the focus to the new element with the same `data-id`. */
export function replaceChildren(parent, children) {
  const focusedId = parent.contains(document.activeElement) && document.activeElement.dataset.id;
  parent.replaceChildren(...children);
  if (focusedId) {
    parent.querySelector(`[data-id="${CSS.escape(focusedId)}"]`)?.focus({ preventScroll: true });
  }
}

/**
 * Each entry is `[create, ...arguments]`, and no two are equal. A child whose arguments are
 * unchanged stays in the document, so the cost of layout and paint follows the changes.
 */
export function updateChildren(parent, entries) {
  const keys = entries.map(([create, ...values]) => JSON.stringify([create.name, values]));
  const remainingKeys = new Set(keys);
  for (const child of [...parent.children]) if (!remainingKeys.has(child.entryKey)) child.remove();
  let next = parent.firstElementChild;
  for (const [index, [create, ...values]] of entries.entries()) {
    if (next?.entryKey === keys[index]) next = next.nextElementSibling;
    else parent.insertBefore(Object.assign(create(...values), { entryKey: keys[index] }), next);
  }
  while (parent.children.length > entries.length) parent.lastElementChild.remove();
}

/** Unlike `disabled`, this keeps the keyboard focus on a button that has just been used. */
export function setEnabled(element, isEnabled) {
  updateProperties(element, { ariaDisabled: String(!isEnabled) });
}

/** Assign only the changed values: each assignment invalidates style, layout or paint. */
export function updateProperties(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (element[name] !== value) element[name] = value;
  }
}

export function handleClick(id, listener) {
  const element = getElement(id);
  element.addEventListener("click", () => element.ariaDisabled !== "true" && listener());
}

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child !== false && child != null));
  return element;
}
