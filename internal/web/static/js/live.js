// Keeps [data-live] regions fresh without pulling anything from under the person who is using one.
"use strict";

(() => {
  const offline = document.getElementById("offline");
  let pointer = { target: null, at: 0 };
  let known = new Set();

  const touch = (event) => (pointer = { target: event.target, at: event.buttons ? Infinity : Date.now() });
  for (const type of ["pointermove", "pointerdown", "pointerup"]) document.addEventListener(type, touch);

  function inUse(region) {
    const selection = getSelection();
    return Boolean(
      region.querySelector(":checked, :focus-visible") ||
        document.querySelector("dialog[open], body.loading") ||
        (!selection.isCollapsed && region.contains(selection.anchorNode)) ||
        (region.contains(pointer.target) && Date.now() - pointer.at < 1500),
    );
  }

  function holdBack(event) {
    const region = event.detail.elt;
    if (!region.matches("[data-live]")) return;
    if (region.toggleAttribute("data-paused", document.hidden || inUse(region))) event.preventDefault();
  }
  document.addEventListener("htmx:beforeRequest", holdBack);

  document.addEventListener("htmx:beforeSwap", (event) => {
    holdBack(event);
    known = new Set([...document.querySelectorAll("tr[id]")].map((row) => row.id));
    const folds = [...event.detail.target.querySelectorAll("details[id]")].map((fold) => [fold.id, fold.open]);
    queueMicrotask(() => {
      for (const [id, open] of folds) document.getElementById(id)?.toggleAttribute("open", open);
    });
  });

  document.addEventListener("htmx:afterSwap", (event) => {
    if (!event.target.matches("[data-live]")) return;
    for (const row of event.target.querySelectorAll("tr[id]")) row.classList.toggle("fresh", !known.has(row.id));
  });

  document.addEventListener("htmx:afterRequest", (event) => (offline.hidden = Boolean(event.detail.successful)));
})();
