// Updates the page's content in place. Reloading would end at the browser's error
// page once binlogd is down, and never come back.
"use strict";

const intervalMilliseconds = 2000;
const timeoutMilliseconds = 8000;

/**
 * Makes a node like another, and keeps the nodes that have not changed, so that the focus and the selection survive.
 * Text that is selected stays as it is, since someone is copying it.
 * @param {Node} node
 * @param {Node} wanted
 * @returns {void}
 */
function update(node, wanted) {
  if (node.isEqualNode(wanted)) {
    return;
  }
  if (node.nodeName !== wanted.nodeName) {
    node.replaceWith(wanted);
  } else if (node instanceof Element) {
    updateAttributes(node, wanted);
    updateChildren(node, wanted);
  } else if (getSelection().isCollapsed || !getSelection().containsNode(node, true)) {
    node.nodeValue = wanted.nodeValue;
  }
}

/**
 * @param {Element} element
 * @param {Element} wanted
 * @returns {void}
 */
function updateAttributes(element, wanted) {
  for (const name of element.getAttributeNames().filter((name) => !wanted.hasAttribute(name))) {
    element.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    element.setAttribute(name, value);
  }
}

/**
 * Pairs the children by their id if they have one, and otherwise by their order.
 * @param {Element} element
 * @param {Element} wanted
 * @returns {void}
 */
function updateChildren(element, wanted) {
  const children = [...wanted.childNodes];
  const ids = new Set(children.map((child) => child.id));
  [...element.children].filter((child) => child.id && !ids.has(child.id)).forEach((child) => child.remove());
  children.forEach((child, i) => {
    const present = element.childNodes[i];
    const match = child.id ? [...element.children].find((other) => other.id === child.id) : present?.id ? undefined : present;
    if (match !== present || !match) {
      element.insertBefore(match ?? child, present ?? null);
    }
    if (match) {
      update(match, child);
    }
  });
  [...element.childNodes].slice(children.length).forEach((child) => child.remove());
}

/**
 * @param {string | null} id that of the notice to show, if any
 * @returns {void}
 */
function showNotice(id) {
  for (const notice of document.querySelectorAll(".notice")) {
    notice.hidden = notice.id !== id;
  }
}

/** @returns {Promise<void>} */
async function refresh() {
  try {
    // The page's own address may hold a password, which fetch refuses.
    const response = await fetch(location.origin + location.pathname + location.search, {
      headers: { "X-Requested-With": "refresh" },
      signal: AbortSignal.timeout(timeoutMilliseconds),
    });
    if (response.status === 401) {
      // Only a reload brings up the browser's dialog.
      document.title = "sign in · binlogd";
      showNotice("signed-out");
      return;
    }
    if (!response.ok) {
      throw new Error(response.statusText);
    }
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    update(document.querySelector("main"), page.querySelector("main"));
    document.title = page.title;
    showNotice(null);
  } catch {
    document.title = "no answer · binlogd";
    showNotice("stale");
  }
  setTimeout(refresh, intervalMilliseconds);
}

setTimeout(refresh, intervalMilliseconds);
