// Shared by all dashboard pages: photo uploads, tile selection, and polling for elements marked `data-live`.

import { checkFileSize, onFilesDropped, onFilesPicked, sendRequest } from "../requests.js";
import { uploadImportFiles } from "./import_upload.js";

const BUSY_POLL_INTERVAL_MS = 1000;
const IDLE_POLL_INTERVAL_MS = 5000;
// The interval grows with the response time by this factor, so that polling does not slow down an import.
const LATENCY_BACKOFF_FACTOR = 20;
let activeUploadCount = 0;
let refreshTimer;

async function refreshLiveElements() {
  const startTime = performance.now();
  const page = document.hidden ? null : await sendRequest(location.href).catch(() => null);
  for (const element of document.querySelectorAll("[data-live]")) {
    const replacement = page?.getElementById(element.id);
    const hasChanged = replacement && replacement.textContent !== element.textContent;
    if (hasChanged && !element.querySelector(":checked, details[open]")) replaceElement(element, replacement);
  }
  const interval = activeUploadCount || page?.querySelector("[data-busy]") ? BUSY_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS;
  const backoff = Math.min(LATENCY_BACKOFF_FACTOR * (performance.now() - startTime), IDLE_POLL_INTERVAL_MS);
  scheduleRefresh(Math.max(interval, backoff));
}

/** Keeps the keyboard focus. An element marked `data-reload` reloads the page once it is no longer `data-busy`. */
function replaceElement(element, replacement) {
  if ("reload" in element.dataset && !("busy" in replacement.dataset)) return location.reload();
  const getControls = (container) => [...container.querySelectorAll("a, button, input")];
  const focusedIndex = getControls(element).indexOf(document.activeElement);
  element.replaceWith(replacement);
  getControls(replacement)[focusedIndex]?.focus({ preventScroll: true });
}

function scheduleRefresh(delayMs) {
  clearTimeout(refreshTimer);
  refreshTimer = setTimeout(refreshLiveElements, delayMs);
}

/** Sends one request per file, so that the file count is unlimited and a rejected file does not affect the others. */
async function uploadPhotos(form, files) {
  const status = form.querySelector(".upload-status");
  const errorList = form.querySelector(".upload-errors");
  let uploadedCount = 0;
  errorList.replaceChildren();
  activeUploadCount++;
  scheduleRefresh(BUSY_POLL_INTERVAL_MS);
  for (const [index, file] of files.entries()) {
    status.textContent = `Uploading ${index + 1} of ${files.length}…`;
    const body = new FormData();
    body.append("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
    body.append("photos", file);
    try {
      checkFileSize(file, form);
      await sendRequest(form.action, body);
      uploadedCount++;
    } catch (error) {
      errorList.append(Object.assign(document.createElement("li"), { textContent: `${file.name}: ${error.message}` }));
    }
  }
  status.textContent = `Uploaded ${uploadedCount} of ${files.length}.`;
  activeUploadCount--;
  scheduleRefresh(0);
}

/** Opens the preview of an import if a file is a feed or a ZIP, and otherwise uploads the files as photos. */
async function uploadFiles(form, files) {
  const suffixes = form.dataset.importSuffixes.split(",");
  const isImport = files.some((file) => suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix)));
  if (!isImport) return uploadPhotos(form, files);
  const status = form.querySelector(".upload-status");
  const errorList = form.querySelector(".upload-errors");
  errorList.replaceChildren();
  activeUploadCount++;
  const previewUrl = await uploadImportFiles(form, files, status).catch((error) => {
    errorList.append(Object.assign(document.createElement("li"), { textContent: error.message }));
  });
  status.textContent = "";
  activeUploadCount--;
  if (previewUrl) location.assign(previewUrl);
}

function confirmAction(event) {
  const message = event.target.dataset.confirm;
  if (message && !confirm(message)) event.preventDefault();
}

async function copyToClipboard({ target }) {
  const source = document.getElementById(target.dataset.copy);
  if (!source) return;
  getSelection().selectAllChildren(source);
  // The Clipboard API exists only in secure contexts (HTTPS or localhost).
  await navigator.clipboard?.writeText(source.textContent);
  target.textContent = navigator.clipboard ? "Copied" : "Now press Ctrl+C";
}

function updateSelection({ target }) {
  const form = target.closest(".selectable");
  if (!form) return;
  const checkboxes = [...form.querySelectorAll("[name=selected_ids]")];
  const selectAll = form.elements.select_all;
  if (target.name !== "selected_ids") for (const checkbox of checkboxes) checkbox.checked = target.checked;
  if (selectAll && target !== selectAll) selectAll.checked = false;
  const selectedCount = checkboxes.filter((checkbox) => checkbox.checked).length;
  form.querySelector("[data-select-page]").checked = selectedCount === checkboxes.length;
  form.querySelector("output").value = `${selectAll?.checked ? selectAll.value : selectedCount} selected`;
}

for (const form of document.querySelectorAll(".uploader")) {
  onFilesPicked(form.elements.photos, (files) => uploadFiles(form, files));
  onFilesDropped(form.closest(".card"), (files) => uploadFiles(form, files));
}
if (document.querySelector("[data-live]")) scheduleRefresh(BUSY_POLL_INTERVAL_MS);

addEventListener("beforeunload", (event) => {
  if (activeUploadCount) event.preventDefault();
});
document.addEventListener("click", confirmAction);
document.addEventListener("click", copyToClipboard);
document.addEventListener("change", updateSelection);
