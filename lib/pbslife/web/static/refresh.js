// Refreshes a live page in place. Elements are changed, not replaced, so the reader keeps their scroll
// position, their focus, what they have typed and what they have unfolded.
"use strict";

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const isTheReaders = (name) => name === "open" && old.localName === "details";
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isTheReaders(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isTheReaders(name)) old.setAttribute(name, value);
  }
  updateChildren(old, fresh);
}

// A form is left as it is, so one that goes elsewhere must count as another kind.
function kindOf(node) {
  const marks = node.nodeType === Node.ELEMENT_NODE ? ["id", "action"].map((name) => node.getAttribute(name)) : [];
  return [node.nodeName, ...marks].join(" ");
}

function updateChildren(old, fresh) {
  const unused = new Map();
  for (const child of old.childNodes) {
    if (!unused.has(kindOf(child))) unused.set(kindOf(child), []);
    unused.get(kindOf(child)).push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = unused.get(kindOf(child))?.shift();
    if (kept && kept.localName !== "form") update(kept, child);
    return kept ?? child;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  // An element that is moved loses the focus, so the others move round the one that has it.
  const fixed = wanted.findIndex((child) => child.contains(document.activeElement));
  wanted.forEach((child, place) => {
    if (place === fixed) return;
    const before = wanted[place - 1];
    const next = before ? before.nextSibling : old.firstChild;
    if (next !== child) old.insertBefore(child, next);
  });
}

// Whatever comes or goes above it, the first thing in view stays where it is.
function keepingPlace(main, change) {
  const topOf = (element) => element.getBoundingClientRect().top;
  const inView = [...main.querySelectorAll("[id], section")]
    .map((element) => ({ element, top: topOf(element) }))
    .filter(({ element, top }) => element.offsetHeight && top >= 0 && top < innerHeight);
  const isAtTop = scrollY === 0;
  change();
  const kept = inView.find(({ element }) => element.isConnected);
  if (kept && !isAtTop) scrollBy(0, topOf(kept.element) - kept.top);
}

function keepFresh(main) {
  const controls = document.getElementById("refresh");
  const button = controls.querySelector("button");
  const fault = document.getElementById("refresh-fault");
  const pause = main.dataset.refreshSeconds * 1000;
  let isPaused = false;
  let isAsking = false;
  let timer;

  async function refresh() {
    if (isAsking) return;
    clearTimeout(timer);
    if (!isPaused && !document.hidden && getSelection().isCollapsed) {
      isAsking = true;
      try {
        const reply = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(60000) });
        if (!reply.ok) throw new Error(reply.statusText);
        const page = new DOMParser().parseFromString(await reply.text(), "text/html");
        keepingPlace(main, () => updateChildren(main, page.querySelector("main")));
        fault.textContent = "";
        // A job that has ended has nothing more to tell.
        if (!page.getElementById("refreshed")) return controls.remove();
        updateChildren(document.getElementById("refreshed"), page.getElementById("refreshed"));
      } catch {
        fault.textContent = "This page has stopped updating. Reload it to see why.";
      } finally {
        isAsking = false;
      }
    }
    timer = setTimeout(refresh, pause);
  }

  button.addEventListener("click", () => {
    isPaused = !isPaused;
    button.textContent = isPaused ? "Resume updates" : "Pause updates";
    refresh();
  });
  document.addEventListener("visibilitychange", () => controls.isConnected && refresh());
  controls.hidden = false;
  timer = setTimeout(refresh, pause);
}

document.querySelectorAll("main[data-refresh-seconds]").forEach(keepFresh);
