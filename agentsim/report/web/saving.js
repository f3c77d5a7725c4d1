// Saving a figure or a table as a file.

const PNG_SCALE = 300 / 96; // 300 dots an inch

function svgText(figure) {
  const copy = figure.querySelector("svg").cloneNode(true);
  for (const link of copy.querySelectorAll("a.persona")) link.replaceWith(...link.childNodes);
  return new XMLSerializer().serializeToString(copy);
}

const makers = {
  async csv(button) {
    const packed = new Blob([Uint8Array.from(atob(button.dataset.file), (letter) => letter.charCodeAt(0))]);
    const bytes = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
    return new Blob([bytes], { type: "text/csv" });
  },
  async svg(button) {
    return new Blob([svgText(button.closest("figure"))], { type: "image/svg+xml" });
  },
  async png(button) {
    const image = element("img", { src: `data:image/svg+xml,${encodeURIComponent(svgText(button.closest("figure")))}` });
    await image.decode();
    const canvas = element("canvas", { width: image.width * PNG_SCALE, height: image.height * PNG_SCALE });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return new Promise((resolve) => canvas.toBlob(resolve));
  },
};

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-save]");
  if (!button) return;
  const name = button.closest("[data-name]").dataset.name.match(/[\p{L}\p{N}]+/gu).join("_");
  const href = URL.createObjectURL(await makers[button.dataset.save](button));
  element("a", { href, download: `${name}.${button.dataset.save}` }).click();
});

