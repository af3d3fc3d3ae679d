// File selection, drag and drop, and HTTP requests.

/** Sends a GET request, or a POST if there is a `body`. Resolves to the parsed HTML; rejects with a user-facing message. */
export async function sendRequest(url, body) {
  const headers = { "X-Requested-With": "fetch" };
  const options = { method: body ? "POST" : "GET", headers, body };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The shop cannot be reached. Check your connection and try again.");
  });
  if (response.redirected) throw new Error("You have been logged out. Reload the page to log in.");
  if (response.ok) return new DOMParser().parseFromString(await response.text(), "text/html");
  const errorBody = await response.json().catch(() => null);
  throw new Error(errorBody?.error?.message ?? `The server returned status ${response.status}. Try again shortly.`);
}

/** Throws if `file` exceeds `maxBytes`, to avoid an upload that the server would reject. */
export function checkFileSize(file, form, maxBytes = Number(form.dataset.maxBytes)) {
  if (file.size > maxBytes) throw new Error(`The file is over the limit of ${maxBytes / 1e6} MB.`);
}

/** Calls `callback` with the files picked in `input`. Resets `input`, so that the same file can be picked again. */
export function onFilesPicked(input, callback) {
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) callback(files);
  });
}

export function onFilesDropped(dropTarget, callback) {
  dropTarget.addEventListener("dragover", (event) => {
    event.preventDefault();
    dropTarget.classList.add("dragged-over");
  });
  dropTarget.addEventListener("dragleave", () => dropTarget.classList.remove("dragged-over"));
  dropTarget.addEventListener("drop", (event) => {
    event.preventDefault();
    dropTarget.classList.remove("dragged-over");
    if (event.dataTransfer.files.length) callback([...event.dataTransfer.files]);
  });
}
