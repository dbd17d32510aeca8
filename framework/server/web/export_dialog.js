// The export dialog.
import { fetchResponse } from "./api.js";
import { createElement, getElement } from "./dom.js";
import { showNotice } from "./notices.js";

async function downloadExport(query) {
  const response = await fetchResponse(`export?${new URLSearchParams(query)}`);
  const [, name] = response.headers.get("Content-Disposition").match(/filename\*=UTF-8''(.*)/);
  const url = URL.createObjectURL(await response.blob());
  createElement("a", { href: url, download: decodeURIComponent(name) }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
  const omittedCount = Number(response.headers.get("Midad-Omitted-Scans"));
  if (omittedCount > 0) showNotice(`The export leaves out ${omittedCount} of the scans, which have not been read.`);
}

/** `formats` are {name, summary}. */
export function setUpExport(formats, getScanId) {
  const select = getElement("export-format");
  select.replaceChildren(...formats.map(({ name, summary }) => createElement("option", { title: summary }, name)));
  if (formats.some(({ name }) => name === "text")) select.value = "text";
  getElement("download").addEventListener("click", async () => {
    const button = document.querySelector("[data-command=showExport]");
    const scope = getElement("export-scope").value === "scan" ? { scan: getScanId() } : {};
    button.textContent = "Exporting…";
    await downloadExport({ format: select.value, ...scope }).catch((error) =>
      showNotice(`The export failed: ${error.message}`),
    );
    button.textContent = "Export";
  });
}
