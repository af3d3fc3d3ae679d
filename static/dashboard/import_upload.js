// Uploads files to a draft import in chunks, so that the request size limit does not apply.

import { checkFileSize, sendRequest } from "../requests.js";

const CHUNK_BYTES = 8_000_000;
const MAX_ATTEMPTS = 4;
const RETRY_DELAY_MS = 500;

async function postWithRetry(form, url, fields) {
  const body = new FormData();
  body.append("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  for (let attempt = 1; ; attempt++) {
    try {
      return await sendRequest(url, body);
    } catch (error) {
      if (attempt === MAX_ATTEMPTS) throw error;
      await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS * attempt));
    }
  }
}

/** Creates a draft import, uploads `files` to it, and resolves to the URL of its preview. */
export async function uploadImportFiles(form, files, status, progressBar = {}) {
  const fileNames = new Set();
  for (const file of files) {
    checkFileSize(file, form, Number(form.dataset.maxImportBytes));
    if (fileNames.has(file.name)) throw new Error(`Two files are named "${file.name}". Upload their directories as a ZIP.`);
    fileNames.add(file.name);
  }
  Object.assign(progressBar, { value: 0, max: files.reduce((sum, file) => sum + file.size, 1) });
  const name = files.length === 1 ? files[0].name : `${files.length} files`;
  const previewUrl = (await postWithRetry(form, form.dataset.importUrl, { name, role: form.elements.role.value })).body.textContent;
  const chunkUrl = `${previewUrl}pieces`;
  for (const [index, file] of files.entries()) {
    status.textContent = `Uploading ${index + 1} of ${files.length}…`;
    for (let offset = 0; offset < Math.max(file.size, 1); offset += CHUNK_BYTES) {
      const chunk = await file.slice(offset, offset + CHUNK_BYTES).arrayBuffer().catch(() => {
        throw new Error(`${file.name} cannot be read. If it is a directory, upload it as a ZIP.`);
      });
      await postWithRetry(form, chunkUrl, { name: file.name, offset, piece: new Blob([chunk]) });
      progressBar.value += chunk.byteLength;
    }
  }
  await postWithRetry(form, chunkUrl, {}); // A request without a chunk completes the upload.
  return previewUrl;
}
