// Client-side navigation: fetches a server-rendered page and swaps in its <header> and <main>.
// Every page has its own URL, so Back, reload and browsers without JavaScript all show the same content.

const MAX_CACHED_PAGES = 20;

const root = document.documentElement;
const getElement = (id) => document.getElementById(id);
const getSections = (page) => [page.querySelector("header"), page.querySelector("main")];
const getPageData = (page) => page.querySelector("main > *").dataset;
export const messages = JSON.parse(getElement("script-messages").textContent);

// A cross-site iframe may have no cookies, so an embedded page sends the shopper's token in a header.
// It also has its own history stack, so that it does not add entries to the parent page's history.
const embed = root.dataset.token ? { token: root.dataset.token, history: [], ...loadEmbedSession() } : null;
const headers = { "X-Requested-With": "fetch", ...(embed && { "X-Shopper": embed.token }) };

const photoCache = new Map(); // query photo URL -> { objectUrl, aspectRatio }
const pageCache = new Map(); // page URL -> its DOM and scroll position, which makes Back instant
let currentUrl = location.pathname + location.search;
let requestController = new AbortController();

class RequestError extends Error {
  constructor(message, isRetryable) {
    super(message);
    this.isRetryable = isRetryable;
  }
}

/** Returns null if sessionStorage is blocked, in which case every load starts a new session. */
function loadEmbedSession() {
  try {
    const session = JSON.parse(sessionStorage.getItem(location.pathname));
    return session && { token: session.token, lastUrl: session.last };
  } catch {
    return null;
  }
}

function saveEmbedSession() {
  try {
    sessionStorage.setItem(location.pathname, JSON.stringify({ token: embed.token, last: currentUrl }));
  } catch {}
}

export function postInBackground(url, body) {
  return fetch(url, { method: "POST", headers, body, keepalive: true });
}

async function checkResponse(response) {
  if (response.ok) return;
  const data = await response.json().catch(() => null);
  throw new RequestError(data?.error?.message ?? messages.serverError, response.status === 429 || response.status >= 500);
}

async function fetchPage(url, body, signal) {
  if (body?.getAll("image").some((file) => file.size > root.dataset.maxBytes)) throw new RequestError(messages.tooLarge);
  const response = await fetch(url, { method: body ? "POST" : "GET", headers, body, signal });
  await checkResponse(response);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const fallback of page.querySelectorAll("noscript")) fallback.remove();
  await loadQueryPhotos(page);
  signal.throwIfAborted();
  return page;
}

function loadQueryPhotos(page) {
  return Promise.all([...page.querySelectorAll("[data-photo-url]")].map(loadQueryPhoto));
}

async function loadQueryPhoto(image) {
  const { photoUrl } = image.dataset;
  const container = image.closest("[data-photo-container]");
  if (!photoCache.has(photoUrl)) {
    const response = await fetch(photoUrl, { headers });
    if (response.status === 410) return container.classList.add("photo-deleted");
    await checkResponse(response);
    const blob = await response.blob();
    const { width, height } = await createImageBitmap(blob);
    photoCache.set(photoUrl, { objectUrl: URL.createObjectURL(blob), aspectRatio: width / height });
  }
  const { objectUrl, aspectRatio } = photoCache.get(photoUrl);
  image.src = objectUrl;
  container.style.setProperty("--photo", `url(${objectUrl})`);
  container.style.setProperty("--aspect-ratio", aspectRatio);
}

/** Shows a loading state, then passes the page to `onLoad` or shows the error. A later request aborts it. */
async function requestPage(url, onLoad, { body, preview } = {}) {
  requestController.abort();
  const { signal } = (requestController = new AbortController());
  setStatus({ status: preview ? messages.analysing : messages.searching, isLoading: true, preview });
  try {
    const page = await fetchPage(url, await body, signal);
    setStatus({ status: getPageData(page).summary });
    onLoad(page);
  } catch (error) {
    if (signal.aborted) return;
    const { message, isRetryable } = error instanceof RequestError ? error : new RequestError(messages.offline, true);
    setStatus({ error: message, onRetry: isRetryable && (() => requestPage(url, onLoad, { body, preview })) });
    // The controls must agree with the results that are still displayed.
    getElement("refine")?.reset();
  }
}

/** Updates the status text, the error toast and the upload preview. With no argument, it clears them. */
export function setStatus({ status = "", isLoading = false, preview, error = "", onRetry } = {}) {
  getElement("status").textContent = status;
  getElement("error").textContent = error;
  Object.assign(getElement("retry"), { hidden: !onRetry, onclick: onRetry });
  root.classList.toggle("loading", isLoading);
  root.classList.toggle("analysing", Boolean(preview));
  const image = getElement("preview");
  URL.revokeObjectURL(image.src);
  Object.assign(image, { hidden: true, onload: () => (image.hidden = false) });
  if (preview) image.src = URL.createObjectURL(preview);
  if (error) document.querySelector(":popover-open")?.hidePopover();
}

export function navigateTo(url, options) {
  return requestPage(url, (page) => {
    cacheCurrentPage();
    const nextUrl = getPageData(page).url;
    if (nextUrl !== currentUrl) embed ? embed.history.push(currentUrl) : history.pushState(null, "", nextUrl);
    showPage(page, options?.isRefinement);
  }, options);
}

/** Appends the cards of the next page to the current results. */
export function loadNextPage(link) {
  return requestPage(link.href, (page) => {
    const cards = [...page.querySelectorAll("#matches > li")];
    getElement("matches").append(...cards);
    getElement("pagination").replaceWith(page.getElementById("pagination"));
    getPageData(document).url = getPageData(page).url;
    updateCurrentUrl();
    cards[0]?.querySelector("a").focus({ preventScroll: true });
  });
}

export function navigateBack() {
  restorePage(embed.history.pop());
}

export function clearCaches() {
  for (const { objectUrl } of photoCache.values()) URL.revokeObjectURL(objectUrl);
  photoCache.clear();
  pageCache.clear();
}

function cacheCurrentPage() {
  pageCache.delete(currentUrl); // Reinserting the entry makes it the most recently used.
  pageCache.set(currentUrl, { sections: getSections(document), title: document.title, scrollTop: scrollY });
  if (pageCache.size > MAX_CACHED_PAGES) pageCache.delete(pageCache.keys().next().value);
}

/** Displays `page`. A refinement preserves the focus, the scroll positions and an open multi-select menu. */
function showPage(page, isRefinement) {
  const focusedId = document.activeElement.id;
  const openMenu = document.querySelector(":popover-open");
  const menuScrollTop = openMenu?.scrollTop;
  const rowOffsets = [...document.querySelectorAll("[data-scroll-row]")].map((row) => [row.id, row.scrollLeft]);
  const scrollTop = isRefinement ? Math.min(scrollY, getElement("results-panel").offsetTop) : 0;
  replaceSections(getSections(page), page.title, scrollTop);
  if (isRefinement) for (const [id, scrollLeft] of rowOffsets) getElement(id)?.scrollTo(scrollLeft, 0);
  document.querySelector(".garments [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  const menuButton = openMenu && document.querySelector(`[popovertarget="${openMenu.id}"]`);
  const shouldReopenMenu = isRefinement && menuButton && "multiSelect" in openMenu.dataset;
  if (shouldReopenMenu) {
    menuButton.click();
    getElement(openMenu.id).scrollTop = menuScrollTop;
  }
  const focusTarget = isRefinement && (menuButton && !shouldReopenMenu ? menuButton : getElement(focusedId) ?? menuButton);
  (focusTarget || document.querySelector("h1")).focus({ preventScroll: true });
}

function replaceSections(sections, title, scrollTop) {
  getSections(document).forEach((section, index) => section.replaceWith(sections[index]));
  document.title = title;
  getElement("refine")?.reset();
  scrollTo(0, scrollTop);
  updateCurrentUrl();
}

function updateCurrentUrl() {
  currentUrl = getPageData(document).url;
  if (!embed) return history.replaceState(null, "", currentUrl);
  getElement("back").hidden = !embed.history.length;
  saveEmbedSession();
}

function restorePage(url) {
  cacheCurrentPage();
  const cachedPage = pageCache.get(url);
  if (!cachedPage) return requestPage(url, showPage);
  requestController.abort();
  setStatus();
  replaceSections(cachedPage.sections, cachedPage.title, cachedPage.scrollTop);
  document.querySelector("h1").focus({ preventScroll: true });
}

export function initNavigation() {
  loadQueryPhotos(document).catch(() => setStatus({ error: messages.serverError, onRetry: () => location.reload() }));
  currentUrl = getPageData(document).url;
  if (embed) {
    const initialUrl = root.dataset.initialUrl || embed.lastUrl;
    if (initialUrl && initialUrl !== currentUrl) navigateTo(initialUrl);
    addEventListener("keydown", ({ key }) => {
      if (key === "Escape" && !document.querySelector(":popover-open")) parent.postMessage("street2shop:close", "*");
    });
  } else {
    history.replaceState(null, "", currentUrl);
    addEventListener("popstate", () => {
      const url = location.pathname + location.search;
      if (url !== currentUrl) restorePage(url);
    });
  }
}
