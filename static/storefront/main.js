// Progressive enhancement of the storefront, whose links and forms also work without JavaScript.

import { onFilesDropped } from "../requests.js";
import { onBoxSelected } from "./box_editor.js";
import { downscaleImage } from "./downscale.js";
import {
  clearCaches,
  initNavigation,
  loadNextPage,
  messages,
  navigateBack,
  navigateTo,
  postInBackground,
  setStatus,
} from "./navigation.js";

async function buildPhotoForm(files) {
  const body = new FormData();
  for (const file of files) body.append("image", await downscaleImage(file), "photo");
  return body;
}

function uploadPhotos(files, url = document.getElementById("upload").action) {
  if (files.length > document.documentElement.dataset.maxPhotos) return setStatus({ error: messages.tooManyPhotos });
  navigateTo(url, { body: buildPhotoForm(files), preview: files[0] });
}

function logClick({ target, button }) {
  const link = target.closest("[data-product]");
  const url = link?.closest("[data-click-url]")?.dataset.clickUrl;
  // A failure to log a click is not shown to the shopper.
  if (url && button <= 1) postInBackground(url, new URLSearchParams({ product: link.dataset.product })).catch(() => {});
}

addEventListener("click", logClick);
addEventListener("auxclick", logClick);
addEventListener("click", (event) => {
  if (event.target.closest("#back")) return navigateBack();
  if (event.target.closest("#dismiss")) return setStatus();
  const link = event.target.closest("a[data-navigate]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.dataset.navigate === "append") loadNextPage(link);
  else navigateTo(link.getAttribute("href"), { isRefinement: link.dataset.navigate === "refine" });
});

addEventListener("change", ({ target }) => {
  if (target.type === "file" && target.files.length) {
    uploadPhotos([...target.files], target.form.action);
    target.value = "";
  } else if (target.type === "checkbox") {
    // Each part can be selected in only one photo.
    for (const checkbox of document.querySelectorAll("[data-part]")) {
      if (checkbox !== target && checkbox.dataset.part === target.dataset.part) checkbox.checked = false;
    }
    target.form.requestSubmit();
  }
});

addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const fields = new FormData(form, event.submitter);
  if (form.id === "delete-photos") {
    await navigateTo(form.action, { body: fields });
    clearCaches();
  } else if (["samples", "switch-region"].includes(form.id)) {
    navigateTo(form.action, { body: fields, isRefinement: form.id === "switch-region" });
  } else if (form.method === "get") {
    // The submitter's value follows the hidden input of the same name, and the server uses the last value.
    navigateTo(`${form.action}?${new URLSearchParams(fields)}`, { isRefinement: form.id === "refine" });
  }
});

addEventListener("paste", ({ clipboardData: { files } }) => files.length && uploadPhotos([...files]));
onFilesDropped(document.documentElement, uploadPhotos);
onBoxSelected((overlay) => {
  const body = new FormData();
  body.append("box", overlay.dataset.box);
  return navigateTo(overlay.dataset.searchUrl, { body, isRefinement: true });
});
initNavigation();
