// Puts the screens together. Each keeps its state while another is shown.
"use strict";

function startWorkbench() {
  const screens = { "#describe": describeScreen(), "#scan": scanScreen(), "#review": reviewScreen(), "#decided": decidedScreen() };
  const current = () => (location.hash in screens ? location.hash : "#describe");

  function show() {
    for (const link of document.querySelectorAll("nav a")) {
      link.setAttribute("aria-current", link.hash === current() && "page");
    }
    document.getElementById("screen").replaceChildren(screens[current()].element);
    screens[current()].enter();
  }

  window.onhashchange = show;
  window.onkeydown = (event) => {
    const typing = event.target.closest("input, textarea, select, dialog");
    if (!typing && !event.ctrlKey && !event.metaKey && !event.altKey) screens[current()].keys?.[event.key.toLowerCase()]?.();
  };
  window.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  };
  window.ondragleave = () => document.body.classList.remove("dropping");
  window.ondrop = (event) => {
    document.body.classList.remove("dropping");
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    location.hash = "#scan";
    screens["#scan"].upload(droppedFiles(event.dataTransfer));
  };
  guardDoubleClicks();
  show();
  reviewState.check()
    .finally(() => reviewState.watch(() => screens[current()].refresh?.()))
    .then(() => fetchJson("healthz"))
    .then(({ versions = {} }) => (document.getElementById("versions").textContent = versionsLine(versions)))
    .catch((error) => toast(error.message));
}

startWorkbench();
