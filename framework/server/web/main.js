// Starts the page, and polls the server for changes by background jobs, other tabs and other programs.
import { getJson } from "./api.js";
import { makeCommands } from "./commands.js";
import { getElement } from "./dom.js";
import { setUpExport } from "./export_dialog.js";
import { bindCommands } from "./keyboard.js";
import { StatusView } from "./status_view.js";
import { reportError, Workspace } from "./workspace.js";

const POLL_INTERVAL_MS = 1000;

const workspace = new Workspace();
const statusView = new StatusView();

async function pollServer() {
  // Saving and navigation report their own errors.
  if (!document.hidden)
    await Promise.allSettled([statusView.refresh(), workspace.scanList.refresh(), workspace.store?.refresh()]);
  setTimeout(pollServer, POLL_INTERVAL_MS);
}

async function startPage() {
  workspace.onRender = bindCommands(makeCommands(workspace), reportError);
  addEventListener("beforeunload", (event) => workspace.hasUnsavedChanges && event.preventDefault());
  const collection = await getJson("collection");
  getElement("directory").textContent = collection.name;
  setUpExport(collection.formats, () => workspace.store?.id ?? "");
  workspace.scanList.setScans(collection.scans.map(([id, name]) => ({ id, name })));
  const followRoute = () => workspace.navigate(location.hash.slice(1));
  addEventListener("hashchange", followRoute);
  followRoute();
  pollServer();
}

startPage().catch(reportError);
