// A list of vulnerabilities beside the one that is open. Review and Decided are both built on it.
"use strict";

/**
 * `fetchItems(signal)` promises `{ items, title }`, where an item has a `key` and a `row`.
 * `itemView(item)` is its entry in the list, and `buttons(item)` join its heading.
 * `emptyView()` takes the open item's place while there is none.
 */
function worklist({ name, explanation, above, below, fetchItems, itemView, buttons, emptyView }) {
  const pane = resultPane();
  const heading = h("h2", name);
  const list = region("ol.waiting");
  let items = [];
  // The open item stays open when it leaves the list, so that nothing changes under the analyst's hand.
  let opened = null;
  // Where the open item is in the list, or was.
  let place = 0;
  // Set until the list has loaded, as a newer load may take over from the one that `enter` began.
  let entering = null;

  async function reload() {
    let loaded = false;
    await list.load(async (signal) => {
      const found = await fetchItems(signal).catch((error) => {
        if (signal.aborted) return;
        opened = null;
        pane.show(stateView("That did not work", error.message, h("button.plain", { onclick: () => enter() }, "Try again")));
      });
      if (!found) return null;
      const listed = new Set(found.items.map(({ key }) => key));
      place = items.slice(0, place).filter(({ key }) => listed.has(key)).length;
      [items, heading.textContent, loaded] = [found.items, found.title, true];
      const entry = (item, place) => h("li", h("button", { "data-key": item.key, onclick: () => open(place) }, itemView(item)));
      return items.map(entry);
    });
    markOpened();
    return loaded;
  }

  function markOpened() {
    if (openedPlace() >= 0) place = openedPlace();
    list.element.querySelectorAll("button").forEach((button, its) => {
      button.ariaCurrent = button.dataset.key === opened?.key;
      // The list is one stop for Tab, and the arrows move within it.
      button.tabIndex = its === Math.min(place, items.length - 1) ? 0 : -1;
    });
  }

  list.element.onkeydown = (event) => {
    const neighbour = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key];
    if (!neighbour) return;
    event.preventDefault();
    event.target.parentNode[neighbour]?.firstChild.focus();
  };

  const openedPlace = () => items.findIndex(({ key }) => key === opened?.key);

  async function open(wanted, { focus = true } = {}) {
    opened = items[wanted] ?? null;
    markOpened();
    list.element.children[wanted]?.scrollIntoView({ block: "nearest" });
    if (opened) await pane.open(opened.row, { buttons: buttons(opened), fromScan: true });
    else pane.show(emptyView());
    const title = pane.element.querySelector("h2");
    if (focus && title) focusOn(title);
  }

  /** Loads the list, and opens the same item or else the one that has taken its place. */
  function enter({ focus = true } = {}) {
    entering = { focus };
    return refresh();
  }

  async function refresh() {
    if (!(await reload())) return;
    const options = entering ?? (!opened && { focus: false });
    entering = null;
    await (options ? open(Math.max(Math.min(place, items.length - 1), 0), options) : pane.refresh());
  }

  function move(step) {
    const wanted = openedPlace() < 0 && step > 0 ? place : place + step;
    if (items[wanted]) open(wanted);
  }

  /** Loads the list from its start, and leaves the focus alone. */
  function restart() {
    [opened, place] = [null, 0];
    return enter({ focus: false });
  }

  const element = h("div.stack", screenTitle(name),
    h("div.split", h("section.card.lead", heading, h("p.explanation", explanation), above, list.element, below), pane.element),
    transferButtons());
  return { element, enter, refresh, restart, keys: { j: () => move(1), k: () => move(-1) } };
}
