// The Import page: uploads the selected files, then opens the preview.

import { onFilesDropped, onFilesPicked } from "../requests.js";
import { uploadImportFiles } from "./import_upload.js";

const form = document.getElementById("import-files");
const progress = form.querySelector(".progress");
const [progressBar, status] = progress.children;
const errorMessage = form.querySelector("[role=alert]");

async function handleFiles(files) {
  if (!progress.hidden) return;
  progress.hidden = false;
  errorMessage.textContent = "";
  const previewUrl = await uploadImportFiles(form, files, status, progressBar).catch((error) => {
    errorMessage.textContent = error.message;
  });
  progress.hidden = true;
  if (previewUrl) location.assign(previewUrl);
}

onFilesPicked(form.elements.files, handleFiles);
onFilesDropped(form.closest(".card"), handleFiles);
addEventListener("beforeunload", (event) => {
  if (!progress.hidden) event.preventDefault();
});
