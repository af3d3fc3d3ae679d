{% load i18n %}{% translate "Search by photo" as label %}{% translate "Close" as close_label %}// Opens the storefront in a dialog when an element with data-street2shop is clicked. If the page has no such element, it adds a button.
(() => {
  const embedUrl = new URL("{% url 'embedded' shop.slug %}", document.currentScript.src);
  const label = "{{ label|escapejs }}";
  let dialog, frame;

  // Styles are set through the CSSOM, which even a strict content security policy allows.
  function createStyledElement(tag, style, properties) {
    const element = Object.assign(document.createElement(tag), properties);
    element.style.cssText = style;
    return element;
  }

  function createDialog() {
    const size = matchMedia("(max-width: 40rem)").matches
      ? "width:100%;height:100%;border-radius:0"
      : "width:min(84rem,94%);height:92%;border-radius:20px";
    dialog = createStyledElement("dialog", `${size};max-width:none;max-height:none;margin:auto;padding:0;border:0;overflow:hidden;box-shadow:0 0 0 100vmax #1f1c1999`, { ariaLabel: label });
    frame = createStyledElement("iframe", "display:block;width:100%;height:100%;border:0;background:#fff", { title: label });
    const closeButton = createStyledElement("button", "all:revert;position:absolute;top:12px;right:18px;width:40px;height:40px;padding:0;border:0;border-radius:50%;background:#f1ece3;color:#1f1c19;font:24px/1 sans-serif;cursor:pointer", { textContent: "×", ariaLabel: "{{ close_label|escapejs }}" });
    dialog.append(frame, closeButton);
    dialog.addEventListener("click", () => dialog.close());
    addEventListener("message", ({ source, data }) => source === frame.contentWindow && data === "street2shop:close" && dialog.close());
    document.body.append(dialog);
  }

  function openDialog(productId) {
    if (!dialog) createDialog();
    embedUrl.search = productId ? new URLSearchParams({ like: productId }) : "";
    if (productId || !frame.dataset.loaded) frame.contentWindow.location.replace(embedUrl);
    frame.dataset.loaded = "true";
    dialog.showModal();
  }

  addEventListener("click", (event) => {
    const trigger = event.target.closest?.("[data-street2shop]");
    if (!trigger) return;
    event.preventDefault();
    openDialog(trigger.dataset.street2shop);
  });

  function addDefaultButton() {
    if (document.querySelector("[data-street2shop]")) return;
    const button = createStyledElement("button", "all:revert;position:fixed;z-index:1000;right:20px;bottom:20px;padding:14px 22px;border:0;border-radius:30px;background:#1f1c19;color:#fff;font:600 15px/1.2 system-ui,sans-serif;box-shadow:0 6px 24px #0004;cursor:pointer", { textContent: label });
    button.dataset.street2shop = "";
    document.body.append(button);
  }

  if (document.readyState === "loading") addEventListener("DOMContentLoaded", addDefaultButton);
  else addDefaultButton();
})();
