// The photo detail page: part highlighting, the correction form and its crop tool.

const CROP_EDGES = ["left", "top", "right", "bottom"];
const MIN_CROP_PERCENT = 5; // The server enforces the same limit.

document.addEventListener("pointerover", ({ target }) => {
  for (const part of document.querySelectorAll("[data-part]")) {
    part.classList.toggle("highlighted", part.dataset.part === target.dataset.part);
  }
});

/** Hides the attribute fields that do not apply to the selected region. */
function updateAttributeFields(form) {
  const region = form.elements.region.value || form.dataset.region;
  for (const field of form.querySelectorAll("[data-regions]")) {
    field.hidden = !field.dataset.regions.split(" ").includes(region);
  }
  for (const select of form.querySelectorAll("select")) select.classList.toggle("has-value", select.value !== "");
}

function initCropTool(form) {
  const photo = document.querySelector(".annotated-photo");
  const drawButton = document.getElementById("draw-crop");
  const clearButton = document.getElementById("clear-crop");
  const saveButton = document.getElementById("save-crop");
  const hint = document.getElementById("crop-hint");
  const inputs = CROP_EDGES.map((edge) => form.elements[edge]);
  let dragStart, previousEdges;

  function renderCrop() {
    const [left, top, right, bottom] = inputs.map((input) => input.valueAsNumber / 100);
    const isCropped = right > left && bottom > top;
    const outline = isCropped ? `M${left} ${top}H${right}V${bottom}H${left}Z` : "";
    photo.querySelector(".crop-outline").setAttribute("d", outline);
    photo.querySelector(".crop-mask").setAttribute("d", outline && `M0 0H1V1H0Z${outline}`);
    clearButton.hidden = !isCropped;
  }

  function setCrop(edges) {
    inputs.forEach((input, index) => (input.value = edges[index] ?? ""));
    renderCrop();
  }

  function setDrawingMode(isDrawing, hintText = "") {
    photo.classList.toggle("drawing", isDrawing);
    drawButton.ariaPressed = isDrawing;
    hint.textContent = hintText;
    saveButton.hidden = isDrawing || inputs.every((input) => input.value === input.defaultValue);
    saveButton.textContent = clearButton.hidden ? "Keep the whole photo" : "Keep this crop";
  }

  /** Returns [x, y] as percentages of the photo's size, clamped to the photo. */
  function getPointerPosition({ clientX, clientY }) {
    const { left, top, width, height } = photo.getBoundingClientRect();
    const fractions = [(clientX - left) / width, (clientY - top) / height];
    return fractions.map((fraction) => Math.round(1000 * Math.min(Math.max(fraction, 0), 1)) / 10);
  }

  // Drawing is an explicit mode, so that a touch on the photo can otherwise scroll the page.
  drawButton.addEventListener("click", () => {
    const isDrawing = !photo.classList.contains("drawing");
    setDrawingMode(isDrawing, isDrawing ? "Drag a box around the garment." : "");
    photo.scrollIntoView({ block: "nearest" });
  });
  clearButton.addEventListener("click", () => {
    setCrop([]);
    setDrawingMode(false);
  });
  photo.addEventListener("pointerdown", (event) => {
    if (!photo.classList.contains("drawing")) return;
    dragStart = getPointerPosition(event);
    previousEdges = inputs.map((input) => input.value);
    photo.setPointerCapture(event.pointerId);
  });
  photo.addEventListener("pointermove", (event) => {
    if (!dragStart) return;
    const [startX, startY] = dragStart;
    const [x, y] = getPointerPosition(event);
    setCrop([Math.min(x, startX), Math.min(y, startY), Math.max(x, startX), Math.max(y, startY)]);
  });
  photo.addEventListener("lostpointercapture", () => {
    const [left, top, right, bottom] = inputs.map((input) => input.valueAsNumber);
    dragStart = null;
    if (Math.min(right - left, bottom - top) > MIN_CROP_PERCENT) return setDrawingMode(false);
    setCrop(previousEdges);
    setDrawingMode(true, "Drag a larger box, around the whole garment.");
  });
  form.addEventListener("input", renderCrop);
  renderCrop();
}

const form = document.getElementById("correction");
if (form) {
  form.addEventListener("change", () => updateAttributeFields(form));
  updateAttributeFields(form);
  initCropTool(form);
}
