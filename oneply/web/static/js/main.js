// The entry point: creates the views that the server offers, and shows the one in the URL's hash.

import { requestJson, subscribeToState } from "./api.js";
import { stopClocks } from "./board/players.js";
import { showError, showOffline } from "./messages.js";
import { clearExplorer } from "./panel/explorer.js";
import { AnalyseView } from "./views/analyse.js";
import { DashboardView } from "./views/dashboard.js";
import { DrillsView } from "./views/drills.js";
import { PlayView } from "./views/play.js";

const VIEW_CLASSES = { play: PlayView, analyse: AnalyseView, drills: DrillsView, dashboard: DashboardView };

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") showError(event.reason.message);
});

const config = await requestJson("/api/config");
const views = new Map();
for (const name of config.views) views.set(name, new VIEW_CLASSES[name](config, views));

function showCurrentView() {
  const name = views.has(location.hash.slice(1)) ? location.hash.slice(1) : config.views[0];
  for (const element of document.querySelectorAll("[data-views]")) {
    element.hidden = !element.dataset.views.split(" ").includes(name);
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.hidden = !views.has(link.hash.slice(1));
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  for (const [viewName, view] of views) view.isActive = viewName === name;
  clearExplorer();
  document.querySelector("main").hidden = false;
  views.get(name).render();
}

subscribeToState(
  (state) => (views.get("play") ?? views.get("dashboard")).updateState(state),
  () => {
    stopClocks();
    showOffline(views.has("play") ? "oneply play" : "oneply bot --dashboard");
  },
);
addEventListener("hashchange", showCurrentView);
showCurrentView();
