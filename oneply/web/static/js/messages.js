// The status heading, error messages, and announcements for screen readers.

import { getElement } from "./dom.js";

const ERROR_DURATION_MS = 8000;
let errorTimer;

export function showStatus(title, detail = "", tone = "") {
  getElement("status").textContent = title;
  getElement("status").dataset.tone = tone;
  getElement("status-detail").textContent = detail;
}

export function announceText(text) {
  getElement("announcer").textContent = text;
}

export function showError(message) {
  Object.assign(getElement("error"), { textContent: message, hidden: false });
  clearTimeout(errorTimer);
  errorTimer = setTimeout(hideError, ERROR_DURATION_MS);
}

export function hideError() {
  getElement("error").hidden = true;
}

export function showOffline(command) {
  const textContent = `The server has stopped. Run “${command}” again, and this page will reconnect.`;
  Object.assign(getElement("offline"), { textContent, hidden: false });
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.querySelector("main").inert = true;
}
