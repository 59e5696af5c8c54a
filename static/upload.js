// Shows how far a log's upload has come. The form works without this file.
"use strict";

const uploadForm = document.querySelector("[data-upload]");

function showUploadError(summary) {
  uploadForm.querySelector("[data-upload-progress]").hidden = true;
  uploadForm.querySelector("button").disabled = false;
  uploadForm.querySelector("[data-upload-errors]").replaceChildren(summary);
  summary.focus();
}

function summaryOf(message) {
  const summary = Object.assign(document.createElement("div"), { className: "error-summary", tabIndex: -1 });
  summary.setAttribute("role", "alert");
  summary.append(Object.assign(document.createElement("strong"), { textContent: message }));
  return summary;
}

uploadForm?.addEventListener("submit", (event) => {
  const input = uploadForm.elements.file;
  const files = [...input.files];
  if (!files.length) return;
  event.preventDefault();
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  if (files.length > Number(input.dataset.mostFiles)) return showUploadError(summaryOf(input.dataset.tooMany));
  if (bytes > Number(input.dataset.mostBytes)) return showUploadError(summaryOf(input.dataset.tooLarge));

  const region = uploadForm.querySelector("[data-upload-progress]");
  const [label, bar] = region.children;
  const failed = "The log did not reach us. Check your connection, and try again.";
  const request = new XMLHttpRequest();
  request.upload.addEventListener("progress", ({ loaded, total }) => {
    bar.value = (100 * loaded) / total;
    // In steps, so that a screen reader is not kept talking.
    const words = loaded < total ? `Sending your log: ${Math.floor(bar.value / 10) * 10}%` : "Reading your log";
    if (label.textContent !== words) label.textContent = words;
  });
  request.addEventListener("error", () => showUploadError(summaryOf(failed)));
  request.addEventListener("load", () => {
    if (request.status === 200) return location.assign(request.responseURL);
    const page = request.response;
    showUploadError(page?.querySelector(".error-summary") ?? summaryOf(page?.querySelector("main p")?.textContent ?? failed));
  });
  request.open("POST", location.pathname);
  request.responseType = "document";
  request.setRequestHeader("Accept", "text/html");
  request.send(new FormData(uploadForm));
  uploadForm.querySelector("[data-upload-errors]").replaceChildren();
  uploadForm.querySelector("button").disabled = true;
  region.hidden = false;
  bar.value = 0;
});
