// Downscales a large photo before it is uploaded. On a phone, the upload is most of a search's latency.

const MAX_SIDE = 1024; // The server downscales to this size anyway.
const MAX_UNSCALED_BYTES = 300_000;

/** Returns a JPEG, or `file` itself if it is small or this browser cannot decode its format (such as HEIC). */
export async function downscaleImage(file) {
  if (file.size <= MAX_UNSCALED_BYTES) return file;
  const bitmap = await createImageBitmap(file).catch(() => null);
  if (!bitmap) return file;
  const scale = Math.min(1, MAX_SIDE / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.max(1, Math.round(side * scale)));
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  const context = canvas.getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  return (await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92))) ?? file;
}
