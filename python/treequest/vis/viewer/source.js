// Where the page's data comes from: its own blocks, or the server of `treequest watch`.

const POLL_MILLISECONDS = 150;

const live = {
  /** What the server has sent so far, in its own terms. */
  cursor: {},
  /** Whether the selection moves to each new best node. Any touch of the page stops that. */
  following: true,
  pointerIsDown: false,
};

/** The number of the search that the address names, or null for the overview or the only one. */
const chosenSearch = () => (/^#\d+$/.test(location.hash) ? Number(location.hash.slice(1)) : null);

function showPart(isOverview, searchCount) {
  document.body.classList.toggle("on-overview", isOverview);
  byId("back").hidden = searchCount < 2;
  if (isOverview) showOverview();
}

function openFromPage() {
  const stored = blocks.get(`search${chosenSearch()}`)?.[0];
  showPart(!stored, overview.searches.size);
  if (!stored) return;
  takeUpdate(JSON.parse(stored.textContent));
  openSearch();
}

function setFollowing(following) {
  live.following = following;
  byId("follow").ariaPressed = following;
}

function showStatus(text, className) {
  for (const status of document.querySelectorAll(".status")) {
    Object.assign(status, { textContent: text, className: `status ${className}` });
  }
}

function takeReply(reply) {
  live.cursor = reply.cursor;
  showStatus(reply.status, reply.alive ? "running" : "muted");
  if (reply.overview?.whole) overview.searches.clear();
  if (reply.overview) takeOverview(reply.overview);
  if (reply.charts) takeCharts(reply.charts);
  if (reply.overview || reply.update) showPart(!reply.update, reply.searches);
  if (!reply.update) return;
  const place = header && readersPlace();
  takeUpdate(reply.update);
  if (!reply.update.firstRow) forgetCaptions();
  if (reply.isSameSearch) return extendSearch(place);
  setFollowing(true);
  openSearch();
}

async function poll() {
  const search = chosenSearch();
  let reply = null;
  try {
    const cursor = JSON.stringify(live.cursor);
    const query = new URLSearchParams({ search: search ?? "", cursor });
    reply = await (await fetch(`updates?${query}`)).json();
  } catch {
    showStatus("not connected to treequest watch", "failed");
  }
  // Replacing an element between a press and its release would swallow the click.
  if (reply?.error) showStatus(reply.error, "failed");
  else if (reply && search === chosenSearch() && !live.pointerIsDown) takeReply(reply);
  setTimeout(poll, POLL_MILLISECONDS);
}

function startWatching() {
  byId("follow").hidden = false;
  byId("follow").onclick = () => {
    setFollowing(!live.following);
    if (live.following) showBestMatch();
  };
  for (const type of ["pointerdown", "wheel", "keydown"]) {
    addEventListener(type, (event) => event.target.id !== "follow" && setFollowing(false), true);
  }
  for (const type of ["pointerdown", "pointerup", "pointercancel", "blur", "contextmenu"]) {
    addEventListener(type, () => (live.pointerIsDown = type === "pointerdown"));
  }
  poll();
}

function start() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  setTheme(settings.theme === "auto" ? preferred : settings.theme);
  listenToOverview();
  if (settings.live) return startWatching();
  if (blocks.has("overview")) {
    takeOverview(parsedBlock("overview", 0));
    takeCharts(parsedBlock("charts", 0));
    onhashchange = openFromPage;
    return openFromPage();
  }
  header = parsedBlock("header", 0);
  openSearch();
}

start();
