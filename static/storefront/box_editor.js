// Lets the shopper draw a bounding box on the photo, resize it by a corner, or move it with the arrow keys.
// A box is [left, top, right, bottom], in fractions of the photo. `overlay` is the SVG that covers the photo.

const MIN_BOX_SIZE = 0.06;
const DRAG_THRESHOLD_PIXELS = 8;
const KEYBOARD_STEP = 0.02;
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, min, max) => Math.min(Math.max(value, min), max);
const parseBox = (text) => text.split(",").map(Number);
const getBox = (overlay) => parseBox(overlay.dataset.box);

function setBox(overlay, box) {
  const [left, top, right, bottom] = box;
  overlay.dataset.originalBox ??= overlay.dataset.box;
  overlay.dataset.box = box.map((coordinate) => coordinate.toFixed(3));
  const rectangle = { x: left, y: top, width: right - left, height: bottom - top };
  for (const shape of overlay.querySelectorAll("[data-box-shape]")) {
    for (const [name, fraction] of Object.entries(rectangle)) shape.setAttribute(name, `${100 * fraction}%`);
  }
}

function startDrag(overlay, downEvent, submitBox) {
  const bounds = overlay.getBoundingClientRect();
  const getPosition = ({ clientX, clientY }) => [
    clamp((clientX - bounds.left) / bounds.width, 0, 1),
    clamp((clientY - bounds.top) / bounds.height, 0, 1),
  ];
  const previousBox = getBox(overlay);
  // A corner handle's data-anchor holds the indexes of the two box coordinates that stay fixed.
  const anchorIndexes = downEvent.target.closest("[data-anchor]")?.dataset.anchor.split(",");
  const [anchorX, anchorY] = anchorIndexes?.map((index) => previousBox[index]) ?? getPosition(downEvent);
  const listenerController = new AbortController();
  let hasMoved = false;

  function handleMove(event) {
    const distance = Math.hypot(event.clientX - downEvent.clientX, event.clientY - downEvent.clientY);
    hasMoved ||= distance > DRAG_THRESHOLD_PIXELS;
    if (!hasMoved) return;
    // Capturing the pointer stops its release from counting as a click on a hotspot.
    overlay.setPointerCapture(event.pointerId);
    const [x, y] = getPosition(event);
    setBox(overlay, [Math.min(x, anchorX), Math.min(y, anchorY), Math.max(x, anchorX), Math.max(y, anchorY)]);
  }

  function handleEnd({ type }) {
    listenerController.abort();
    const [left, top, right, bottom] = getBox(overlay);
    const isValid = type === "pointerup" && hasMoved && Math.min(right - left, bottom - top) >= MIN_BOX_SIZE;
    if (isValid) submitBox(overlay);
    else setBox(overlay, previousBox);
  }

  const options = { signal: listenerController.signal };
  addEventListener("pointermove", handleMove, options);
  addEventListener("pointerup", handleEnd, options);
  addEventListener("pointercancel", handleEnd, options);
}

function adjustBox(overlay, [directionX, directionY], isResize) {
  const [left, top, right, bottom] = getBox(overlay);
  const dx = clamp(directionX * KEYBOARD_STEP, isResize ? left + MIN_BOX_SIZE - right : -left, 1 - right);
  const dy = clamp(directionY * KEYBOARD_STEP, isResize ? top + MIN_BOX_SIZE - bottom : -top, 1 - bottom);
  setBox(overlay, isResize ? [left, top, right + dx, bottom + dy] : [left + dx, top + dy, right + dx, bottom + dy]);
}

/** Calls `callback` with the overlay, whose `data-box` is the box that the shopper has selected. */
export function onBoxSelected(callback) {
  // The original box is restored afterwards, so that it still fits this page's results if the search fails
  // or the shopper returns with Back.
  async function submitBox(overlay) {
    const { box, originalBox = box } = overlay.dataset;
    await callback(overlay);
    if (overlay.dataset.box === box) setBox(overlay, parseBox(originalBox));
  }

  addEventListener("pointerdown", (event) => {
    const overlay = event.target.closest("[data-box]");
    if (overlay && event.button === 0 && event.isPrimary) startDrag(overlay, event, submitBox);
  });
  addEventListener("dragstart", (event) => event.target.closest?.("[data-box]") && event.preventDefault());
  addEventListener("keydown", (event) => {
    if (event.target.id !== "box") return;
    const overlay = event.target.closest("[data-box]");
    if (event.key in ARROW_DIRECTIONS) adjustBox(overlay, ARROW_DIRECTIONS[event.key], event.shiftKey);
    else if (event.key === "Enter" || event.key === " ") submitBox(overlay);
    else return;
    event.preventDefault();
  });
}
